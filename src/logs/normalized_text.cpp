#include "logs/normalized_text.h"

#include <algorithm>
#include <array>

#include "logs/header.h"

namespace gpuprep {
namespace {

struct Folded {
  char letter = 0;
  uint8_t count = 0;  ///< 1 for a letter or digit.
};

constexpr std::array<Folded, 256> folded_bytes = [] {
  std::array<Folded, 256> table{};
  for (size_t c = '0'; c <= '9'; ++c) table[c] = {static_cast<char>(c), 1};
  for (size_t c = 'a'; c <= 'z'; ++c) table[c] = table[c - 'a' + 'A'] = {static_cast<char>(c), 1};
  return table;
}();

size_t longest_gap(char wildcard) { return wildcard == 0 ? 0 : wildcard == '#' ? 16 : wildcard == '?' ? 80 : 200; }

/// Whether a wildcard may skip the normalized text from one index up to another.
bool gap_fits(char wildcard, const NormalizedText& normalized, size_t from, size_t to) {
  if (from == to) return true;
  const size_t begin = normalized.position(from);
  const std::string_view text = normalized.text().substr(0, normalized.position(to - 1));
  if (wildcard == '?') {
    // Where a line was wrapped, a quote mark and a space may have come in with the newline.
    const size_t space = text.find(' ', begin);
    return space == std::string_view::npos || text.find('\n', begin) < space;
  }
  for (size_t at = text.find(']', begin); at != std::string_view::npos; at = text.find(']', at + 1)) {
    if (header_ending_at(text, at)) return false;
  }
  return true;
}

}  // namespace

void NormalizedText::assign(std::string_view text) {
  text_ = text;
  last_block_ = 0;
  chars_.resize(std::max(chars_.size(), text.size() + padding));
  chars_before_.resize((text.size() + block_bytes - 1) / block_bytes);
  char* const chars = chars_.data();
  size_t count = 0;
  // Every byte is stored and only letters are counted, which needs no branch.
  const auto take = [&](char c) {
    const Folded folded = folded_bytes[static_cast<unsigned char>(c)];
    chars[count] = folded.letter;
    count += folded.count;
  };
  for (uint32_t& before : chars_before_) {
    before = static_cast<uint32_t>(count);
    if (text.size() < block_bytes) break;
#pragma GCC unroll 8
    for (size_t i = 0; i < block_bytes; ++i) take(text[i]);
    text.remove_prefix(block_bytes);
  }
  for (const char c : text) take(c);
  std::fill_n(chars + count, padding, 0);
  size_ = count;
}

size_t NormalizedText::position(size_t index) const {
  if (index >= size_) return text_.size();
  size_t block = last_block_;
  while (chars_before_[block] > index) --block;
  while (block + 1 < chars_before_.size() && chars_before_[block + 1] <= index) ++block;
  last_block_ = block;
  size_t at = block * block_bytes;
  for (size_t count = chars_before_[block]; count <= index; ++at) {
    count += folded_bytes[static_cast<unsigned char>(text_[at])].count;
  }
  return at - 1;
}

Pattern::Pattern(std::string_view pattern) : runs_(1) {
  size_t count = 0;
  for (const char c : pattern) {
    if (c == '|') {
      required_ = count;
    } else if (c == '#' || c == '?' || c == '*') {
      if (!runs_.back().chars.empty()) runs_.emplace_back();
      runs_.back().gap = c;
    } else if (const char letter = folded_bytes[static_cast<unsigned char>(c)].letter; letter != 0) {
      runs_.back().chars += letter;
      ++count;
    }
  }
  if (runs_.back().chars.empty() && runs_.size() > 1) runs_.pop_back();
  required_ = std::min(required_, count);
}

bool Pattern::match(const NormalizedText& normalized, size_t at, Match& match) const {
  match.spans.clear();
  match.complete = false;
  size_t count = 0;
  for (const Run& run : runs_) {
    const std::string_view ahead = normalized.all().substr(at, longest_gap(run.gap) + run.chars.size());
    // After a wildcard, search only for the start of the run, so that a truncated message still matches.
    const size_t first = std::min<size_t>(12, count < required_ ? required_ - count : 12);
    const size_t skipped = run.gap == 0 ? 0 : ahead.find(std::string_view(run.chars).substr(0, first));
    if (skipped == std::string_view::npos || !gap_fits(run.gap, normalized, at, at + skipped))
      return count >= required_;
    const std::string_view found = ahead.substr(skipped, run.chars.size());
    size_t same = run.chars.size();
    if (found != run.chars) {
      same = static_cast<size_t>(std::mismatch(found.begin(), found.end(), run.chars.begin()).first - found.begin());
    }
    match.spans.push_back({at + skipped, at + skipped + same});
    at += skipped + same;
    count += same;
    if (same < run.chars.size()) return count >= required_;
  }
  match.complete = true;
  return true;
}

}  // namespace gpuprep
