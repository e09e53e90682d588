// A proof takes each instruction to finish before the next starts. That holds for the new function
// if it has no hazard, and nothing unchecked, that the old one lacks.
#pragma once

#include "analysis/proof/subject.h"

namespace unkern::proof {

std::optional<Difference> find_new_hazard(const Subjects& subjects);

}  // namespace unkern::proof
