#include "logs/pattern_index.h"

#include <bit>
#include <cstring>

#include "base/format.h"
#include "logs/notices.h"

namespace gpuprep {
namespace {

constexpr unsigned hash_bits = 16;

uint64_t eight_letters(const char* letters) {
  uint64_t word = 0;
  std::memcpy(&word, letters, sizeof word);
  return word;
}

uint32_t slot_of(const char* letters) {
  constexpr unsigned unused_bits = 8 * (8 - PatternIndex::key_letters);
  const uint64_t word = eight_letters(letters);
  const uint64_t key = std::endian::native == std::endian::little ? word << unused_bits : word >> unused_bits;
  return static_cast<uint32_t>((key * 0x9e3779b97f4a7c15U) >> (64 - hash_bits));
}

}  // namespace

PatternIndex::PatternIndex() {
  for (const auto& table : {framework_signatures(), system_signatures()}) {
    for (const Signature& row : table) add_fault(std::string(row.wording), row.weight, row.causes, row.detail);
  }
  for (const Code& code : cuda_codes_) add_spellings(code, "CUDA_ERROR_", cuda_contexts());
  for (const Code& code : nvml_codes_) add_spellings(code, "NVML_ERROR_", nvml_contexts());
  const auto add_notice = [&](std::string_view text, FindingId id, Weight weight) {
    if (!text.empty()) entries_.push_back({Entry::Kind::notice, std::string(text), Wording(text), weight, {id}});
  };
  for (const Notice& notice : notices()) {
    add_notice(notice.wording, notice.id, Weight::proof);
    add_notice(notice.next_line, notice.id, Weight::clue);
  }
  for (const Notice& notice : bare_notices()) add_notice(notice.wording, notice.id, Weight::proof);
  for (const Alarm& alarm : alarms()) {
    entries_.push_back({Entry::Kind::alarm, std::string(alarm.wording), Wording(alarm.wording)});
    entries_.back().grave = alarm.grave;
  }
  index();
}

void PatternIndex::add_fault(const std::string& wording, Weight weight, const Causes& causes, Detail detail) {
  entries_.push_back({Entry::Kind::fault, wording, Wording(wording), weight, causes, detail});
}

void PatternIndex::add_spellings(const Code& code, std::string_view prefix,
                                 std::span<const std::string_view> contexts) {
  // As letters, CUDA_ERROR_NO_DEVICE is cudaErrorNoDevice too.
  for (const std::string_view name : {code.name, code.runtime_name}) {
    if (!name.empty()) add_fault(formatted("{}{}", prefix, name), code.weight, code.causes, Detail::whole_name);
  }
  if (code.text.empty()) return;
  // This one outranks a shorter name that it starts with: "CUDA error: invalid device function".
  add_fault(formatted("{}{}", prefix, code.text), code.weight, code.causes);
  if (!code.vague) return add_fault(std::string(code.text), code.weight, code.causes);
  for (const std::string_view context : contexts) {
    add_fault(formatted("{}#{}", context, code.text), code.weight, code.causes);
  }
}

void PatternIndex::index() {
  std::stable_sort(entries_.begin(), entries_.end(), [](const Entry& a, const Entry& b) {
    return a.wording.opening().size() > b.wording.opening().size();
  });
  for (uint32_t i = 0; i < entries_.size(); ++i) {
    const std::string& letters = entries_[i].wording.opening();
    Opening& opening = openings_.emplace_back();
    const size_t count = std::min(letters.size(), sizeof opening.letters);
    std::memcpy(opening.letters.data(), letters.data(), count);
    std::memset(opening.mask.data(), 0xff, count);
    opening.slot = slot_of(reinterpret_cast<const char*>(opening.letters.data()));
    opening.entry = i;
  }
  std::stable_sort(openings_.begin(), openings_.end(),
                   [](const Opening& a, const Opening& b) { return a.slot < b.slot; });
  slots_.resize(size_t{1} << hash_bits);
  for (size_t i = openings_.size(); i > 0; --i) slots_[openings_[i - 1].slot] = static_cast<uint16_t>(i);
}

size_t PatternIndex::next_candidate(const NormalizedText& letters, size_t at, size_t end) const {
  const char* const all = letters.all().data();
  const uint16_t* const slots = slots_.data();
  const auto used = [&](size_t index) { return slots[slot_of(all + index)]; };
  while (at + 4 <= end && (used(at) | used(at + 1) | used(at + 2) | used(at + 3)) == 0) at += 4;
  while (at < end && used(at) == 0) ++at;
  return at;
}

void PatternIndex::candidates(const NormalizedText& letters, size_t at, std::vector<const Entry*>& found) const {
  found.clear();
  const char* const start = letters.all().data() + at;
  const uint32_t slot = slot_of(start);
  const uint64_t first = eight_letters(start);
  const uint64_t second = eight_letters(start + 8);
  for (size_t i = size_t{slots_[slot]} - 1; i < openings_.size() && openings_[i].slot == slot; ++i) {
    const Opening& opening = openings_[i];
    if ((first & opening.mask[0]) == opening.letters[0] && (second & opening.mask[1]) == opening.letters[1]) {
      found.push_back(&entries_[opening.entry]);
    }
  }
}

const Code* PatternIndex::code(Detail kind, int number) const {
  const std::vector<Code>& codes = kind == Detail::cuda_number ? cuda_codes_ : nvml_codes_;
  const auto found = std::find_if(codes.begin(), codes.end(), [&](const Code& code) { return code.number == number; });
  return found == codes.end() ? nullptr : &*found;
}

const LibraryKind* PatternIndex::library_kind(std::string_view name) const {
  const std::string folded = lower(name);
  const auto found = std::find_if(library_kinds_.begin(), library_kinds_.end(),
                                  [&](const LibraryKind& kind) { return folded.starts_with(kind.start); });
  return found == library_kinds_.end() ? nullptr : &*found;
}

}  // namespace gpuprep
