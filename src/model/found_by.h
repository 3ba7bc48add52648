#pragma once

#include <array>
#include <string>
#include <string_view>

namespace gpuprep {

/// The rule by which a search came to a library or a tool.
struct FoundBy {
  enum class Kind {
    none,
    program,
    loader,
    resident,
    preload,
    full_path,
    rpath,
    library_path,
    runpath,
    cache,
    default_directory,
    xla_flags,
    data_directory,
    xla_root,
    path_variable,
    working_directory,
    install,
    named,
  };

  Kind kind = Kind::none;
  std::string object{};  ///< Whose DT_RPATH or DT_RUNPATH, which CUDA installation, or what names it.

  bool operator==(const FoundBy&) const = default;
  /// By the system's configuration, which holds for every program on this host and for none elsewhere.
  bool is_system() const { return kind == Kind::cache || kind == Kind::default_directory; }

  /// "DT_RUNPATH of libfoo.so", "ld.so.cache".
  std::string describe() const {
    constexpr std::array<std::string_view, 18> phrases{"",
                                                       "the program",
                                                       "the program's loader",
                                                       "loaded already",
                                                       "LD_PRELOAD",
                                                       "full path",
                                                       "DT_RPATH of ",
                                                       "LD_LIBRARY_PATH",
                                                       "DT_RUNPATH of ",
                                                       "ld.so.cache",
                                                       "default folder",
                                                       "XLA_FLAGS",
                                                       "the framework's data folder",
                                                       "one of XLA's own folders",
                                                       "PATH",
                                                       "the working folder",
                                                       "",
                                                       ""};
    return std::string(phrases.at(static_cast<size_t>(kind))) + object;
  }
};

}  // namespace gpuprep
