#include "knowledge/row.h"

#include <stdexcept>

#include "knowledge/toml_parser.h"

namespace gpuprep {

struct Row::State {
  const toml::table& table;
  std::optional<std::pair<size_t, std::string>>& fault;  ///< The file's first, with its line.
  bool cited = false;
  std::vector<std::string_view> asked{};

  void reject(const toml::node& node, const std::string& cause) const {
    if (!fault) fault = {std::max<size_t>(node.source().begin.line, 1), cause};
  }

  /// Null unless the key is there with a value of this type.
  template <typename Type>
  const auto* find(std::string_view key, std::string_view kind) {
    const auto entry = table.find(key);
    if (entry != table.end()) asked.push_back(entry->first.str());
    const auto* value = entry != table.end() ? entry->second.as<Type>() : nullptr;
    if (entry != table.end() && value == nullptr) reject(entry->second, formatted("`{}` must be {}", key, kind));
    return value;
  }

  void read(const Reader& reader, bool must_cite) {
    const bool faulty_before = fault.has_value();
    Row row(*this);
    cited = !row.text_or("source", "").empty() || cited;
    reader(row);
    for (const auto& [key, value] : table) {
      if (has(asked, key.str())) continue;
      // A misspelt key explains why another is absent, so it is the one to report.
      if (!faulty_before && fault && fault->first == std::max<size_t>(table.source().begin.line, 1)) fault.reset();
      return reject(value, formatted("unknown key `{}`", key.str()));
    }
    if (must_cite && !cited) reject(table, "this row cites no `source`");
  }
};

std::optional<std::string> Row::optional_text(std::string_view key) {
  const auto* value = state_->find<std::string>(key, "a string");
  return value != nullptr ? std::optional(value->get()) : std::nullopt;
}

std::string Row::text(std::string_view key) {
  std::string value = text_or(key, "");
  if (value.empty()) reject(key, "it is required");
  return value;
}

Strings Row::texts(std::string_view key) {
  Strings values;
  if (const auto* items = state_->find<toml::array>(key, "an array of strings")) {
    for (const toml::node& item : *items) {
      values.push_back(item.value_or(std::string()));
      if (values.back().empty()) state_->reject(item, formatted("`{}` must hold only strings that are not empty", key));
    }
  }
  return values;
}

std::map<std::string, std::string> Row::text_table(std::string_view key) {
  std::map<std::string, std::string> values;
  table(key, [&](Row& row) {
    for (const auto& [name, value] : row.state_->table) values.emplace(name.str(), row.text(name.str()));
  });
  return values;
}

std::optional<bool> Row::optional_flag(std::string_view key) {
  const auto* value = state_->find<bool>(key, "true or false");
  return value != nullptr ? std::optional(value->get()) : std::nullopt;
}

std::optional<int> Row::integer(std::string_view key) {
  const auto* value = state_->find<int64_t>(key, "a whole number");
  if (value == nullptr) return std::nullopt;
  if (!std::in_range<int>(value->get())) reject(key, "it is out of range");
  return static_cast<int>(value->get());
}

std::optional<Version> Row::version(std::string_view key) {
  const auto value = optional_text(key);
  if (!value) return std::nullopt;
  auto parsed = Version::parse(*value);
  if (!parsed || value->find_first_not_of("0123456789.") != std::string::npos) {
    reject(key, formatted("`{}` is not a version such as 12.1", *value));
  }
  return parsed;
}

void Row::table(std::string_view key, const Reader& read) {
  if (const auto* inner = state_->find<toml::table>(key, "a table")) {
    State{*inner, state_->fault, state_->cited}.read(read, false);
  }
}

void Row::pass_over(std::string_view key) { state_->find<toml::table>(key, "a table"); }

void Row::each(std::string_view key, const Reader& read) {
  const auto* items = state_->find<toml::array>(key, formatted("an array of tables, as [[{}]] makes", key));
  if (items == nullptr) return;
  for (const toml::node& item : *items) {
    if (!item.is_table()) return state_->reject(item, formatted("`{}` must hold only tables", key));
    State{*item.as_table(), state_->fault, state_->cited}.read(read, true);
  }
}

void Row::reject(std::string_view key, const std::string& cause) {
  const toml::node* node = state_->table.get(key);
  state_->reject(node != nullptr ? *node : state_->table, formatted("`{}`: {}", key, cause));
}

Result<void> read_rows(const std::vector<KnowledgeFile>& files, const Row::Reader& read) {
  for (const KnowledgeFile& file : files) {
    std::optional<std::pair<size_t, std::string>> fault;
    try {
      const toml::table table = parse_toml(file.text);
      Row::State{table, fault}.read(read, false);
    } catch (const toml::parse_error& error) {
      fault = {error.source().begin.line, std::string(error.description())};
    }
    if (fault) return fail_as(EINVAL, "{}:{}: {}", file.path, fault->first, fault->second);
  }
  return {};
}

void read_built_in_rows(std::string_view prefix, const Row::Reader& read) {
  const auto outcome = read_rows(KnowledgeFiles().under(prefix), read);
  if (!outcome) throw std::logic_error(outcome.error().message);
}

}  // namespace gpuprep
