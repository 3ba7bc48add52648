#include "memory_filesystem.h"

#include <unistd.h>

namespace gpuprep {

void MemoryFilesystem::put(const std::string& path, Entry entry) {
  if (!nodes_.contains(paths::parent(path))) put(paths::parent(path), {FileKind::directory});
  nodes_[path] = std::make_shared<Entry>(std::move(entry));
}

void MemoryFilesystem::remove(const std::string& path) {
  std::erase_if(nodes_, [&](const auto& node) { return (node.first + "/").starts_with(path + "/"); });
}

Result<std::string> MemoryFilesystem::resolved(const std::string& path) const {
  return resolve(
      path, [&](const std::string& step) { return nodes_.contains(step) ? nodes_.at(step)->target : std::nullopt; });
}

Result<MemoryFilesystem::Node> MemoryFilesystem::find(const std::string& path) const {
  return resolved(path).and_then([&](const std::string& real) -> Result<Node> {
    if (!nodes_.contains(real)) return fail_system("find", path, ENOENT);
    return nodes_.at(real);
  });
}

Result<MemoryFilesystem::Node> MemoryFilesystem::open(const std::string& path, FileKind kind) const {
  auto node = find(path);
  if (node && (*node)->error != 0) return fail_system("read", path, (*node)->error);
  if (node && (*node)->kind != kind) return fail_system("read", path, kind == FileKind::directory ? ENOTDIR : EISDIR);
  return node;
}

Result<FileStatus> MemoryFilesystem::status(const std::string& path) const {
  return find(path).map([](const Node& node) {
    return FileStatus{node->kind, {0, reinterpret_cast<uintptr_t>(node.get())}, node->content.size()};
  });
}

Result<void> MemoryFilesystem::access(const std::string& path, int mode) const {
  return find(path).and_then([&](const Node& node) -> Result<void> {
    if (node->error == EPERM) return fail_system("open", path, EPERM);
    if (node->error == EACCES || ((mode & X_OK) != 0 && !node->executable)) return fail_system("open", path, EACCES);
    return {};
  });
}

Result<std::string> MemoryFilesystem::read_start(const std::string& path, size_t count_bytes) const {
  return map(path, 0, count_bytes).map([](const Mapping& start) { return std::string(start.bytes); });
}

Result<Mapping> MemoryFilesystem::map(const std::string& path, uint64_t offset, uint64_t count_bytes) const {
  return open(path, FileKind::regular).map([&](const Node& node) {
    return Mapping{std::string_view(node->content).substr(std::min(offset, node->content.size()), count_bytes), node};
  });
}

Result<PartReader> MemoryFilesystem::open_parts(const std::string& path) const {
  return open(path, FileKind::regular).map([](const Node& node) -> PartReader {
    return [node](uint64_t offset, size_t count_bytes) { return parts_of(node->content)(offset, count_bytes); };
  });
}

Result<Strings> MemoryFilesystem::list(const std::string& directory) const {
  return open(directory, FileKind::directory).map([&, real = real_path(directory)](const Node&) {
    Strings names;
    for (const auto& [path, node] : nodes_) {
      if (path != "/" && paths::parent(path) == real) names.push_back(paths::name(path));
    }
    return names;
  });
}

std::optional<std::string> MemoryFilesystem::link_target(const std::string& path) const {
  const auto node = nodes_.find(normalized(real_path(paths::parent(path)) + "/" + paths::name(path)));
  return node != nodes_.end() ? node->second->target : std::nullopt;
}

}  // namespace gpuprep
