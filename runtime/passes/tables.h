// Whatever is computed element by element from one 8- or 16-bit value is a table.
#pragma once

#include <optional>

#include "runtime/passes/rewrite.h"

namespace tenon {

// What `node` gives, as one Lookup, if it and the operators before it are elementwise and lead back
// to a single tensor of codes and to scalars. A table that changes nothing is left out.
std::optional<ValueId> AsTable(Rewriter& r, const Node& node);

}  // namespace tenon
