"""The counters, on kernels whose answers can be worked out by hand."""

import numpy as np
import pytest
import snippets


@pytest.mark.parametrize("pitch, passes", [(32, 32 + 32 * 32), (33, 32 + 32)])
def test_transposition(device, pitch, passes):
    body = f"""
        and.b32 r0, t, 31; shr.u32 r1, t, 5;
        mad.lo.u32 r2, r1, {pitch}, r0; mad.lo.u32 r2, r2, 4, s;
        mad.lo.u32 r3, r0, {pitch}, r1; mad.lo.u32 r3, r3, 4, s;
        ld.global.u32 r4, [in4]; st.shared.u32 [r2], r4;
        bar.sync 0;
        ld.shared.u32 r4, [r3]; st.global.u32 [out4], r4;"""
    result, counters = snippets.run(device, body, threads=1024)
    assert np.array_equal(result[:1024], np.arange(1024).reshape(32, 32).T.ravel())
    assert (counters.shared_wavefronts, counters.shared_wavefronts_ideal) == (
        passes,
        64,
    )
    assert counters.load_bytes_used == counters.load_bytes_moved == 4096
    assert counters.store_bytes_used == counters.store_bytes_moved == 4096
    assert counters.request_bytes == counters.request_sector_bytes == 8192


LOADS = {
    2: "ld.shared.u16 h0, [r0];",
    4: "ld.shared.u32 r1, [r0];",
    8: "ld.shared.u64 d0, [r0];",
    16: "ld.shared.v4.u32 {r1, r2, r3, r4}, [r0];",
    "x1": "ldmatrix.sync.aligned.m8n8.x1.shared.b16 {r1}, [r0];",
    "x4": "ldmatrix.sync.aligned.m8n8.x4.shared.b16 {r1, r2, r3, r4}, [r0];",
    "stmatrix": "stmatrix.sync.aligned.m8n8.x2.shared.b16 [r0], {t, t};",
    "cp.async": "cp.async.cg.shared.global [r0], [in16], 16;",
}


@pytest.mark.parametrize(
    "access, stride, passes, ideal",
    [
        (2, 2, 1, 1),  # Two lanes share a word.
        (4, 0, 1, 1),  # A broadcast.
        (4, 4, 1, 1),
        (4, 8, 2, 1),
        (4, 12, 1, 1),
        (4, 128, 32, 1),
        (8, 8, 2, 2),  # Half a warp at a time.
        (8, 16, 4, 2),
        (8, 136, 2, 2),
        (16, 16, 4, 4),  # A quarter at a time.
        (16, 32, 8, 4),
        (16, 128, 32, 4),
        (16, 144, 4, 4),
        ("x1", 128, 8, 1),  # A matrix at a time.
        ("x4", 64, 16, 4),
        ("x4", 144, 4, 4),
        ("stmatrix", 128, 16, 2),
        ("cp.async", 32, 8, 4),
    ],
)
def test_bank_conflicts(device, access, stride, passes, ideal):
    body = f"mad.lo.u32 r0, t, {stride}, s; {LOADS[access]}"
    _, counters = snippets.run(device, body, threads=32)
    assert counters.shared_wavefronts == passes
    assert counters.shared_wavefronts_ideal == ideal


def test_lanes_in_different_phases_do_not_conflict(device):
    # Lanes 0 and 8 alone are active, in one group of banks.
    body = f"and.b32 r9, t, 23; setp.eq.u32 p0, r9, 0; mov.b32 r0, s16; @p0 {LOADS[16]}"
    _, counters = snippets.run(device, body, threads=32)
    assert (counters.shared_wavefronts, counters.shared_wavefronts_ideal) == (2, 2)


@pytest.mark.parametrize(
    "stride, offset, used, moved, asked",
    [
        (4, 0, 128, 128, 128),
        (4, 4, 128, 160, 128),
        (64, 0, 128, 1024, 128),
        (0, 0, 4, 32, 32),
    ],
)
def test_sectors(device, stride, offset, used, moved, asked):
    load = f"ld.global.u32 r0, [d0+{offset}];"
    body = f"mad.wide.u32 d0, t, {stride}, in; {load} {load}"
    _, counters = snippets.run(device, body, threads=32, grid=3)
    assert (counters.load_bytes_used, counters.load_bytes_moved) == (
        3 * used,
        3 * moved,
    )
    assert counters.load_bytes_total == 6 * 128
    assert (counters.request_bytes, counters.request_sector_bytes) == (
        6 * asked,
        6 * moved,
    )
    assert counters.store_bytes_moved == 0


def test_tma_counts_only_the_bytes_inside_the_tensor(device):
    body = """
        mbarrier.init.shared.b64 [s+4096], 1; fence.proxy.async;
        mbarrier.arrive.expect_tx.shared.b64 _, [s+4096], 1024;
        cp.async.bulk.tensor.2d.shared::cta.global.mbarrier::complete_tx::bytes
            [s], [map, {52, 61}], [s+4096];
        mbarrier.try_wait.parity.shared.b64 p0, [s+4096], 0;"""
    _, counters = snippets.run(device, body, threads=1)
    assert (counters.load_bytes_used, counters.load_bytes_moved) == (3 * 48, 3 * 64)


def test_other_semirings_have_flops_too(device):
    body = "mov.b32 r0, 0; add.f32 r1, r0, r0; min.f32 r1, r1, r0;"
    assert snippets.run(device, body, threads=32)[1].flops_f32 == 2 * 32


def test_arithmetic_and_instructions(device):
    body = """
        mov.b32 r0, 0; mov.b64 d0, 0;
        fma.rn.f32 r1, r0, r0, r0;
        @first add.f64 d1, d0, d0;
        fma.rn.f16x2 r1, r0, r0, r0;
        mma.sync.aligned.m16n8k8.row.col.f32.f16.f16.f32
            {r4, r5, r6, r7}, {r0, r0}, {r0}, {r0, r0, r0, r0};
        mma.sync.aligned.m8n8k4.row.col.f64.f64.f64.f64 {d2, d3}, {d0}, {d0}, {d0, d0};
        bar.sync 0;"""
    _, c = snippets.run(device, body, threads=64)
    assert (c.flops_f32, c.flops_f64, c.flops_f16) == (2 * 64, 1, 4 * 64)
    assert (c.flops_matrix_f16, c.flops_matrix_f64) == (4 * 16 * 8 * 8, 4 * 8 * 8 * 4)
    assert c.flops_issued == 128 + 1 + 256 + 4096 + 1024
    assert (c.float_instructions, c.matrix_instructions) == (6, 4)
    assert (c.sync_instructions, c.control_instructions) == (2, 2)
    assert c.warp_instructions == 2 * (snippets.HEAD_INSTRUCTIONS + 9)
    assert c.thread_instructions == 32 * c.warp_instructions


def test_lanes_that_leave_a_loop_wait_for_the_rest(device):
    body = """
        mov.u32 r0, 0;
        again: add.u32 r0, r0, 1; setp.le.u32 p0, r0, t; @p0 bra again;
        st.global.u32 [out4], r0;"""
    result, counters = snippets.run(device, body, threads=32)
    assert np.array_equal(result[:32], np.arange(1, 33))
    assert counters.global_instructions == 1


@pytest.mark.parametrize(
    "target, threads, shared, blocks",
    [
        ("sm_80", 32, 0, 32),
        ("sm_80", 256, 0, 8),
        ("sm_86", 1024, 0, 1),
        ("sm_80", 128, 40 << 10, 4),
        ("sm_80", 128, 41 << 10, 3),  # The system keeps 1 KB for each block.
        ("sm_75", 128, 32 << 10, 2),
        ("sm_90a", 384, 227 << 10, 1),
    ],
)
def test_occupancy(open_device, target, threads, shared, blocks):
    _, counters = snippets.run(open_device(target), "", threads, shared=shared)
    assert (counters.shared_bytes, counters.blocks_per_multiprocessor) == (
        shared,
        blocks,
    )
