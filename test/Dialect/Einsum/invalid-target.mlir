// RUN: einsum-opt %s -split-input-file -verify-diagnostics

// target C1
// expected-error @+1 {{unknown target 'sm_70': expected one of sm_75, sm_80,}}
module attributes {einsum.target = #einsum.target<chip = "sm_70">} {}

// -----

// target C2
// expected-error @+1 {{'max_shared_bytes' must not be negative}}
module attributes {einsum.target = #einsum.target<chip = "sm_80", max_shared_bytes = -1>} {}

// -----

// expected-error @+1 {{'einsum.target' must be an #einsum.target on a module}}
module attributes {einsum.target = "sm_80"} {}

// -----

// expected-error @+1 {{'einsum.target' must be an #einsum.target on a module}}
func.func private @f() attributes {einsum.target = #einsum.target<chip = "sm_80">}
