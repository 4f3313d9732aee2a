// RUN: einsum-opt %s -split-input-file --einsum-set-target | FileCheck %s --check-prefix=KEPT
// RUN: einsum-opt %s -split-input-file --einsum-set-target="target=sm_80 max-shared-bytes=100000 warpgroups=false" | FileCheck %s --check-prefix=GIVEN
// RUN: not einsum-opt %s -split-input-file --einsum-set-target=target=sm_70 2>&1 | FileCheck %s --check-prefix=UNKNOWN

// KEPT: module attributes {einsum.target = #einsum.target<chip = "sm_90a">}
// GIVEN: #einsum.target<chip = "sm_80", max_shared_bytes = 100000, warpgroups = false>
// UNKNOWN: unknown target 'sm_70': expected one of sm_75, sm_80,
module {}

// -----

// A cap above what the chip has is no cap.
// KEPT: #einsum.target<chip = "sm_75">
// GIVEN: #einsum.target<chip = "sm_80", max_shared_bytes = 100000, warpgroups = false>
module attributes {einsum.target = #einsum.target<chip = "sm_75", max_shared_bytes = 70000>} {}
