// Which values of a cluster's groups may be put together.
//
// A value is kept only if it was seen with each kept value of every other group, so bits that went
// together by chance stay together. Probes have no such habits. Where they have examined a cluster,
// that is asked only of small groups; large ones need only have met as often as chance would have
// it.
#pragma once

#include "tools/infer/factoring.h"

namespace unkern::infer {

/// Whether it matters that their values meet at all.
bool must_meet(const Group& a, const Group& b);

/// Whether the text of both would have two pieces of which it is unknown which comes first.
bool are_unordered(const Cluster& cluster, const Group& a, const Group::Value& x, const Group& b,
                   const Group::Value& y);

/// Joins groups and drops values until that holds, and puts first the values that compilers use
/// most. False if nothing is left of some group.
bool keep_what_has_met(const Cluster& cluster, Factoring& factoring);

}  // namespace unkern::infer
