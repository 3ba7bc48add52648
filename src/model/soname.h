#pragma once

#include "base/paths.h"
#include "base/text.h"
#include "base/version.h"

namespace gpuprep {

/// The name of a shared library, such as "libcudnn.so.9". The only code that takes one apart.
class Soname {
 public:
  Soname() = default;
  /// Of a path, its last component.
  explicit Soname(std::string_view name) : text_(paths::name(name)) {}
  Soname(std::string_view stem, std::string_view suffix) : text_(std::string(stem).append(".so.").append(suffix)) {}

  const std::string& str() const { return text_; }
  bool empty() const { return text_.empty(); }
  /// "libcudnn".
  std::string_view stem() const { return std::string_view(text_).substr(0, text_.find(".so")); }
  /// "9"; empty if there is none.
  std::string_view suffix() const { return text_after(text_, ".so.").value_or(""); }
  std::optional<Version> version() const { return Version::parse(suffix()); }
  std::optional<int> major() const { return version() ? std::optional(version()->part(0)) : std::nullopt; }
  /// Whether it is `other`, or that with more of a version: "libcudnn.so.9.3.0" extends "libcudnn.so.9".
  bool extends(const Soname& other) const { return (text_ + ".").starts_with(other.text_ + "."); }

  auto operator<=>(const Soname&) const = default;  // NOLINT(modernize-use-nullptr)

 private:
  std::string text_;
};

}  // namespace gpuprep
