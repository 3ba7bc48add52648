#include "logs/scanner.h"

#include "logs/header.h"
#include "logs/match_context.h"

namespace gpuprep {
namespace {

constexpr size_t window_bytes = size_t{64} << 10U;
/// Windows overlap by this much on each side, which is more than any message's wording spans.
constexpr size_t margin_bytes = 1536;
/// How far from an alarm a known fault on the same line may be, and still account for it.
constexpr size_t alarm_reach_bytes = 600;

uint64_t count_newlines(std::string_view text) {
  // In blocks of a fixed size, which the compiler turns into vector instructions.
  constexpr size_t block = 128;
  uint64_t total = 0;
  for (; text.size() >= block; text.remove_prefix(block)) {
    uint8_t in_block = 0;
    for (size_t i = 0; i < block; ++i) in_block += text[i] == '\n' ? 1 : 0;
    total += in_block;
  }
  return total + static_cast<uint64_t>(std::count(text.begin(), text.end(), '\n'));
}

bool has_place_within(const std::vector<size_t>& installs, size_t begin, size_t end) {
  const auto found = std::lower_bound(installs.begin(), installs.end(), begin);
  return found != installs.end() && *found < end;
}

}  // namespace

void Scanner::feed(std::string_view text) {
  while (!text.empty()) {
    const std::string_view part = text.substr(0, window_bytes - window_.size());
    window_.append(part);
    text.remove_prefix(part.size());
    if (window_.size() == window_bytes) scan(false);
  }
}

std::vector<LogMatch> Scanner::finish() {
  scan(true);
  std::vector<LogMatch> all = alarms_;
  for (const auto& [key, sighting] : sightings_) all.push_back(sighting);
  std::sort(all.begin(), all.end(), [](const LogMatch& a, const LogMatch& b) {
    return std::tie(a.message_offset, b.weight, a.causes, a.subject, a.excerpt) <
           std::tie(b.message_offset, a.weight, b.causes, b.subject, b.excerpt);
  });
  return all;
}

void Scanner::scan(bool last) {
  const size_t end = last ? window_.size() : window_.size() - margin_bytes;
  letters_.assign(window_);
  covered_.clear();
  notice_places_.clear();
  fault_places_.clear();
  alarm_places_.clear();
  const size_t size = letters_.all().size();
  for (size_t index = 0; index < size;) {
    const size_t stop = covered_.empty() ? size : std::max(index, covered_.back().begin);
    index = index_.next_candidate(letters_, index, stop);
    if (index < stop) {
      look_at(index, end);
      if (covered_.empty() || covered_.back().begin > index) ++index;
    } else if (!covered_.empty()) {
      index = std::max(index, covered_.back().end);
      covered_.pop_back();
    }
  }
  check_headers(scanned_, end);
  settle_alarms();

  const size_t spent = last ? end : end - margin_bytes;
  first_line_ += count_newlines(std::string_view(window_).substr(0, spent));
  first_offset_ += spent;
  window_.erase(0, spent);
  scanned_ = end - spent;
}

void Scanner::look_at(size_t index, size_t end) {
  index_.candidates(letters_, index, candidates_);
  if (candidates_.empty()) return;
  const size_t place = letters_.place(index);
  counting_ = place >= scanned_ && place < end;
  const Entry* notice = nullptr;
  size_t longest_fault = 0;
  for (const Entry* entry : candidates_) {
    const size_t opening = entry->wording.opening().size();
    const bool outranked = entry->kind == Entry::Kind::fault && opening < longest_fault;
    const bool unwanted = entry->kind == Entry::Kind::alarm && !wants_alarm(true) && !wants_alarm(false);
    if (outranked || unwanted || !entry->wording.match(letters_, index, match_)) continue;
    if (entry->kind == Entry::Kind::notice) {
      const auto reach = [](const Wording::Match& match) { return std::pair(match.spans.back().end, match.complete); };
      if (notice != nullptr && reach(match_) <= reach(best_notice_)) continue;
      notice = entry;
      std::swap(match_, best_notice_);
    } else if (notice == nullptr && entry->kind == Entry::Kind::alarm) {
      take_alarm(*entry, place);
    } else if (notice == nullptr && take_fault(*entry, place)) {
      longest_fault = opening;
    }
  }
  if (notice != nullptr) take_notice(*notice, place);
}

void Scanner::take_notice(const Entry& entry, size_t place) {
  // Only its own words are passed over, so whatever stands in its gaps is still looked at.
  covered_.assign(best_notice_.spans.rbegin(), best_notice_.spans.rend());
  const size_t end = letters_.place(best_notice_.spans.back().end - 1) + 1;
  // One that goes on in other words than we know does not account for an error's header.
  if (best_notice_.complete || !words_follow(window_, end)) notice_places_.push_back(place);
  if (counting_) count(&entry, "", entry, place);
}

bool Scanner::take_fault(const Entry& entry, size_t place) {
  const size_t end = letters_.place(match_.spans.back().end - 1) + 1;
  if (entry.detail == Detail::whole_name && name_runs_on(window_, end)) return false;
  if (entry.detail == Detail::empty_list && !empty_list_follows(window_, end)) return false;
  const Code* code = nullptr;
  if (entry.detail == Detail::cuda_number || entry.detail == Detail::nvml_number) {
    const auto number = number_after(window_, end);
    code = number ? index_.code(entry.detail, *number) : nullptr;
    if (code == nullptr) return false;
  }
  std::optional<std::string> library;
  if (entry.detail == Detail::library_before) library = library_named_before(letters_, match_.spans.front().begin);
  if (entry.detail == Detail::library_after) library = library_named_after(letters_, match_.spans.front().begin);
  const LibraryKind* const kind = library ? index_.library_kind(*library) : nullptr;
  if (library ? kind == nullptr : entry.detail == Detail::library_before) return false;

  if (entry.weight != Weight::clue) fault_places_.push_back(place);
  if (!counting_ || (kind != nullptr && kind->loss == LibraryKind::Loss::harmless)) return true;
  const void* const key = code != nullptr ? static_cast<const void*>(code) : &entry;
  std::string subject = library.value_or("");
  if (!sightings_.contains({key, subject})) {
    if (in_source_listing(window_, place)) return true;
    if (!subject.empty() && ++subject_count_ > subject_limit) subject.clear();
  }
  LogMatch& sighting = count(key, subject, entry, place);
  if (sighting.count > 1) return true;
  if (code != nullptr) std::tie(sighting.weight, sighting.causes) = std::tie(code->weight, code->causes);
  if (kind != nullptr && kind->loss == LibraryKind::Loss::special) sighting.causes = kind->causes;
  return true;
}

void Scanner::take_alarm(const Entry& entry, size_t place) {
  const size_t end = letters_.place(match_.spans.back().end - 1) + 1;
  // As in the last line of a traceback.
  const bool names_error = window_[place] == 'E' && end < window_.size() && window_[end] == ':';
  const bool grave = entry.grave || names_error;
  if (counting_ && wants_alarm(grave) && sounds_alarm(window_, place, end, entry.text)) {
    alarm_places_.push_back({place, grave});
  }
}

void Scanner::check_headers(size_t begin, size_t end) {
  if (!wants_alarm(true)) return;
  const std::string_view text = window_;
  for (size_t at = text.find(']', begin); at < end; at = text.find(']', at + 1)) {
    const auto header = header_ending_at(text, at);
    if (!header || (header->level != 'E' && header->level != 'F')) continue;
    const std::string_view ahead = text.substr(at, margin_bytes);
    const size_t first_letter = at + (std::find_if(ahead.begin(), ahead.end(), is_alphanumeric) - ahead.begin());
    const bool harmless = header->level == 'E' && has_place_within(notice_places_, at, first_letter + 1);
    if (!harmless) alarm_places_.push_back({at + 1, true});
  }
}

void Scanner::settle_alarms() {
  std::sort(alarm_places_.begin(), alarm_places_.end(), [](const AlarmPlace& a, const AlarmPlace& b) {
    return std::tie(b.grave, a.place) < std::tie(a.grave, b.place);
  });
  for (const AlarmPlace& alarm : alarm_places_) {
    if (!wants_alarm(alarm.grave)) continue;
    const size_t line_end =
        alarm.place +
        std::min(alarm_reach_bytes, std::string_view(window_).substr(alarm.place, alarm_reach_bytes).find('\n'));
    if (has_place_within(fault_places_, alarm.place, line_end)) continue;
    if (has_place_within(fault_places_, message_begin(window_, alarm.place), line_end)) continue;
    const uint64_t offset = first_offset_ + message_begin(window_, alarm.place);
    const auto same = [&](const LogMatch& seen) { return seen.message_offset == offset; };
    if (std::any_of(alarms_.begin(), alarms_.end(), same)) continue;
    LogMatch& sighting = alarms_.emplace_back(sighting_at(alarm.place));
    sighting.kind = Entry::Kind::alarm;
    sighting.causes = Causes{FindingId::unrecognised_error};
    sighting.grave = alarm.grave;
    sighting.count = 1;
    ++alarm_counts_.at(alarm.grave ? 1 : 0);
  }
}

LogMatch& Scanner::count(const void* key, const std::string& subject, const Entry& entry, size_t place) {
  LogMatch& sighting = sightings_[{key, subject}];
  if (sighting.count == 0) {
    sighting = sighting_at(place);
    sighting.kind = entry.kind;
    sighting.weight = entry.weight;
    sighting.causes = entry.causes;
    sighting.subject = subject;
  }
  ++sighting.count;
  return sighting;
}

LogMatch Scanner::sighting_at(size_t place) const {
  return {.line = first_line_ + count_newlines(std::string_view(window_).substr(0, place)),
          .message_offset = first_offset_ + message_begin(window_, place),
          .excerpt = message_excerpt(window_, place)};
}

}  // namespace gpuprep
