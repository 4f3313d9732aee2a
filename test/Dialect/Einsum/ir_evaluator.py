"""Evaluates the front end's printed IR with NumPy, in f64, c128 and exact integers.

It reads einsum.contract, einsum.cast and einsum.scale, the linalg that they become, and
loops over slices. Floats are never rounded, so that a wrong index cannot hide in a
tolerance.
"""

import re

import numpy as np

BINARY = {
    "arith.mulf": np.multiply,
    "arith.muli": np.multiply,
    "complex.mul": np.multiply,
    "arith.andi": np.logical_and,
    "arith.addf": np.add,
    "arith.addi": np.add,
    "complex.add": np.add,
    "arith.ori": np.logical_or,
    "arith.cmpf": np.not_equal,
    "arith.cmpi": np.not_equal,
    "complex.create": lambda real, imaginary: real + 1j * imaginary,
}
INDEX = {
    "arith.subi": np.subtract,
    "arith.minsi": np.minimum,
    "arith.divui": np.floor_divide,
    "arith.remui": np.remainder,
}
UNARY = {"complex.conj": np.conj, "complex.re": np.real, "complex.im": np.imag}


def dtype_of(name):
    if name.startswith("complex"):
        return np.dtype(np.complex128)
    if "f" in name:
        return np.dtype(np.float64)
    if name == "i1":
        return np.dtype(bool)
    return np.dtype(("u" if name[0] == "u" else "") + "int" + name.lstrip("sui"))


def result_type(line):
    """The shape, with None for '?', and the dtype of the last type on a line."""
    extents, element = re.search(
        r"(?:tensor<| )((?:[\d?]+x)*)(\w+(?:<f\d+>)?)>?$", line
    ).groups()
    shape = [
        None if extent == "?" else int(extent) for extent in extents.split("x")[:-1]
    ]
    return shape, dtype_of(element)


def contract(line, operands):
    terms, output = re.search(r'"(.*?)->(.*?)"', line).groups()
    listed = re.search(r"conjugate = \[(\d.*?)\]", line)
    conjugated = [int(n) for n in listed[1].split(",")] if listed else []
    dtype = result_type(line)[1]
    numbers = {}
    arguments = []
    for n, (term, value) in enumerate(zip(terms.split(","), operands, strict=True)):
        arguments.append((value.conj() if n in conjugated else value).astype(dtype))
        arguments.append([numbers.setdefault(label, len(numbers)) for label in term])
    return np.einsum(
        *arguments, [numbers[label] for label in output], optimize=dtype.kind in "fc"
    )


def window(line, values, whole):
    """The offsets and sizes of a tensor.extract_slice or insert_slice, as an index."""
    offsets, sizes = (
        [int(values.get(word, word)) for word in re.findall(r"%?\w+", text)]
        for text in re.findall(r"\[(.*?)\]", line)[:2]
    )
    index = tuple(slice(o, o + n) for o, n in zip(offsets, sizes, strict=True))
    assert whole[index].shape == tuple(sizes), line
    return index


def evaluate_op(line, values):
    name = line.split()[2].split("(")[0]
    x = [values[operand] for operand in re.findall(r"%\w+", line)[1:]]
    if name == "arith.constant":
        text = line.split()[3]
        if text in ("true", "false"):
            return np.array(text == "true")
        return (
            int(text)
            if line.endswith("index")
            else np.array(float(text), result_type(line)[1])
        )
    if name == "complex.constant":
        return np.array(complex(*map(float, re.findall(r"-?\d\.\d+e[+-]\d+", line))))
    if name in BINARY:
        return BINARY[name](*x)
    if name in INDEX:
        return INDEX[name](*x)
    if name == "linalg.add":
        return x[0] + x[1]
    if name == "tensor.extract_slice":
        return x[0][window(line, values, x[0])]
    if name == "tensor.insert_slice":
        total = x[1].copy()
        index = window(line, values, total)
        assert total[index].shape == x[0].shape, line
        total[index] = x[0]
        return total
    if name in UNARY:
        return UNARY[name](*x)
    if name == "arith.select":
        return np.where(*x)
    if name == "tensor.dim":
        return x[0].shape[x[1]]
    if name == "einsum.contract":
        return contract(line, x)
    shape, dtype = result_type(line)
    if name == "tensor.empty":
        sizes = iter(x)
        return np.full(
            [next(sizes) if extent is None else extent for extent in shape], 99, dtype
        )
    if name == "linalg.fill":
        return np.full_like(x[1], x[0])
    if name == "einsum.scale":
        return (x[0] * x[1] + (x[2] * x[3] if len(x) == 4 and x[2] != 0 else 0)).astype(
            dtype
        )
    if name in ("arith.extui", "arith.uitofp") and x[0].dtype != bool:
        return x[0].astype(f"u{x[0].itemsize}").astype(dtype)
    assert re.fullmatch(r"einsum.cast|arith.(ext.*|trunc.|.itofp|fpto.i)", name), line
    return x[0].astype(dtype)


def evaluate_generic(header, lines, values):
    operands = [values[name] for name in re.findall(r"%\w+", header)[1:]]
    maps = [re.findall(r"d?\d+", text) for text in re.findall(r"-> \((.*?)\)>", header)]
    kinds = re.findall(r'"(parallel|reduction)"', header)
    extents = {}
    for indices, operand in zip(maps, operands, strict=True):
        for index, extent in zip(indices, operand.shape, strict=True):
            assert extent == (
                1 if index == "0" else extents.setdefault(index, extent)
            ), header
    space = [extents[f"d{n}"] for n in range(len(kinds))]
    grid = np.indices(space, sparse=True)
    names = re.findall(r"%\w+", next(lines))
    for name, indices, operand in zip(names, maps, operands, strict=True):
        values[name] = np.asarray(
            operand[tuple(0 if i == "0" else grid[int(i[1:])] for i in indices)]
        )
    while "linalg.yield" not in (line := next(lines)):
        values[line.split()[0]] = np.asarray(evaluate_op(line, values))
    terms = np.broadcast_to(values[line.split()[1]], space)
    # Each term has been added to the initial value, so that must be zero.
    summed = tuple(n for n, kind in enumerate(kinds) if kind == "reduction")
    assert not (summed and operands[-1].any())
    assert maps[-1] == [f"d{n}" for n in range(len(kinds) - len(summed))]
    return terms.sum(axis=summed, dtype=terms.dtype)


def evaluate_loop(header, lines, values):
    _, counter, start, end, step, carried, initial = re.findall(r"%\w+", header)
    body, depth = [], 1
    while depth:
        body.append(next(lines))
        depth += ("scf.for" in body[-1]) - ("einsum.slices" in body[-1])
    total = values[initial]
    for offset in range(values[start], values[end], values[step]):
        trip = {**values, counter: offset, carried: total}
        (total,) = evaluate_block(iter(body), trip)
    return total


def evaluate_block(lines, values):
    while not (line := next(lines)).startswith(("return", "scf.yield")):
        if "scf.for" in line:
            value = evaluate_loop(line, lines, values)
            typed = line.removesuffix(") {")
        elif "linalg.generic" in line:
            value = evaluate_generic(line, lines, values)
            typed = next(lines)
        else:
            value = evaluate_op(line, values)
            typed = line
        if typed.endswith(">") and "tensor<" in typed and "tensor.dim" not in typed:
            value = np.asarray(value)
            shape, dtype = result_type(typed)
            assert value.dtype == dtype, line
            assert all(
                a in (None, b) for a, b in zip(shape, value.shape, strict=True)
            ), line
        values[line.split()[0]] = value
    return [values[name] for name in re.findall(r"%\w+", line)]


def evaluate(function, arguments):
    """Runs one function, printed with --mlir-print-local-scope, and returns its results."""
    lines = (line.strip() for line in function.splitlines())
    types = re.findall(r"%arg\d+: ((?:tensor<)?[\w?]+(?:<f\d+>)?>?)", next(lines))
    values = {
        f"%arg{n}": np.asarray(argument).astype(result_type(" " + name)[1])
        for n, (name, argument) in enumerate(zip(types, arguments, strict=True))
    }
    return evaluate_block(lines, values)
