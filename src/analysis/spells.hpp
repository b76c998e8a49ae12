#pragma once

// Slowness that a median hides.

#include "analysis/statistics.hpp"

namespace xferlab::analysis {

enum class SpellKind : std::uint8_t { slowest_fifth, last_tenth };

inline constexpr std::array kSpellKinds{SpellKind::slowest_fifth, SpellKind::last_tenth};

/// "in the slowest fifth of its runs"
std::string_view spell_words(SpellKind kind);

/// The time that the slowest fifth of the runs take at least, or the median of the last tenth of the rounds.
double spell_time(Rounds rounds, SpellKind kind);
/// The logarithm of that time, for each round that it rests on.
std::vector<double> spell_logs(Rounds rounds, SpellKind kind);
/// Whether that part is slower than the rest by more than the case's own scatter explains.
bool has_spell(Rounds rounds, SpellKind kind);

/// Such as "it takes 1.5 times as long in the slowest fifth of its runs".
std::vector<std::string> spell_notes(Rounds rounds);

}  // namespace xferlab::analysis
