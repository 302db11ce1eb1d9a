#pragma once

#include <matio.h>

#include <string>

namespace likeness::store {

// Writes a variable as plain arrays. Cells and structs whose elements are alike are joined: a
// 1 x 16 struct array S gives "S.RDM", 16 x 92 x 92, and "S.name", 16 texts. Others are taken
// apart, as "C(1)", "C(2)" and so on. Axes of size 1 are dropped.
void WriteMatlabVariable(const std::string& name, const matvar_t* variable);

}  // namespace likeness::store
