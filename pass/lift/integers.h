// Lifts the arithmetic that addresses are made of. PTX defines what LLVM does not, so nothing gets
// `nsw` or `inbounds`, and a shift tests its amount.
//
//   mad.lo.s32 %r4, %r1, %r2, %r3   ->   add (mul %r1, %r2), %r3
//   shl.b32 %r3, %r1, %r2           ->   select (icmp ult %r2, 32), (shl %r1, %r2), 0
#pragma once

#include "lift/frame.h"

namespace cudamem::pass {

// False, having emitted nothing, for an instruction that is to be carried.
bool liftInteger(Frame& frame, const ptx::Statement& instruction);

}  // namespace cudamem::pass
