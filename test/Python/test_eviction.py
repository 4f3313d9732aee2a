"""A disk cache with many entries keeps to its size, and is seldom listed."""

import os

import einsumc
from einsumc._programs._eviction import make_room


def store(folder, number, size=1000):
    path = folder / f"{number:064x}.cached"
    path.write_bytes(bytes(size))
    os.utime(path, (number, number))


def stored(folder):
    return sorted(int(path.stem, 16) for path in folder.glob("*.cached"))


def test_a_full_cache_is_seldom_listed_and_never_too_large(tmp_path, monkeypatch):
    listdir, listings = os.listdir, []
    for number in range(800):
        store(tmp_path, number)
    for number in range(800, 1100):
        store(tmp_path, number)
        with monkeypatch.context() as patch:
            patch.setattr(os, "listdir", lambda at: listings.append(at) or listdir(at))
            make_room(str(tmp_path), 1000, 800_000)
        assert 700 <= len(listdir(tmp_path)) - 1 <= 800
    assert len(listings) <= 5
    kept = stored(tmp_path)
    assert kept == list(range(1100 - len(kept), 1100))


def test_a_lower_limit_holds_from_the_next_compilation(empty_cache, monkeypatch):
    empty_cache.mkdir()
    for number in range(600):
        store(empty_cache, number)
    einsumc.compile("ij->ji", (3, 5))
    assert len(stored(empty_cache)) == 601
    monkeypatch.setenv("EINSUM_CACHE_SIZE", "400kB")
    einsumc.compile("ij->ji", (3, 6))
    assert 300 < len(stored(empty_cache)) < 400
    einsumc.clear_cache(disk=True)
    assert not list(empty_cache.iterdir())
