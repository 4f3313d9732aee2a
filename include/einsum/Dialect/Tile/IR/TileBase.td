#ifndef EINSUM_TILE_BASE_TD
#define EINSUM_TILE_BASE_TD

include "mlir/IR/AttrTypeBase.td"
include "mlir/IR/OpBase.td"

def Tile_Dialect : Dialect {
  let name = "tile";
  let cppNamespace = "::einsum::tile";
  let summary = "Kernels over strided memory, and the tiles that they work on";
  let description = [{
    This dialect stands between linalg and NVVM, at two levels.

    A *host function* takes buffers, scalars and `index` symbols, which are the
    run-time extents and strides. It holds `tile.scratch` ops, and a
    `tile.launch` for each GPU launch, whose `tile.kernel` ops say what it
    computes. The function's attributes say what the kernels may assume:

    | Attribute | On | Meaning |
    |---|---|---|
    | `tile.align` | a buffer | Its address is a multiple of this many bytes. The default is the size of one element, or of one part of a complex number |
    | `tile.multiple_of` | a symbol | It is a multiple of this. The default is 1 |
    | `tile.typical` | a symbol | The value to tune for |
    | `tile.narrow` | the function | In each kernel with run-time sizes, every operand spans fewer than 2^31 elements, and the parallel extents and the reduction extents each have a product below 2^31 |

    Tiling turns each `tile.launch` into a `gpu.launch` whose body moves tiles
    between global memory, shared memory and registers. Those ops show the
    compiler's decisions; they are not an input language.
  }];
  let useDefaultAttributePrinterParser = 1;
  let useDefaultTypePrinterParser = 1;
  let hasOperationAttrVerify = 1;
  let hasRegionArgAttrVerify = 1;
}

class Tile_Op<string mnemonic, list<Trait> traits = []>
    : Op<Tile_Dialect, mnemonic, traits>;

// A C++ value of an IR-free library, written in that library's own notation.
class Tile_Notation<string type> : AttrOrTypeParameter<type, ""> {
  let cppAccessorType = "const " # type # " &";
  let parser = "::einsum::tile::parseNotation<" # type # ">($_parser)";
  let printer = "$_printer.printString($_self.str())";
}

def Tile_BufferType : TypeDef<Tile_Dialect, "Buffer"> {
  let mnemonic = "buffer";
  let summary = "the address of a tensor's first element in global memory";
  let description = [{
    Elements are floats, complex numbers or signless integers. An `i1` takes a
    byte, and any byte but zero is true. With negative strides, elements lie
    below the address too.
  }];
  let parameters = (ins "::mlir::Type":$elementType);
  let assemblyFormat = "`<` $elementType `>`";
  let genVerifyDecl = 1;
}

// The number of an einsum::Precision.
def Tile_Precision : Attr<
    ConfinedAttr<I32Attr, [IntNonNegative,
        AttrConstraint<CPred<[{
          ::llvm::cast<::mlir::IntegerAttr>($_self).getInt() <=
              int(::einsum::lastPrecision)}]>>]>.predicate,
    "how f32 numbers multiply"> {
  let storageType = "::mlir::IntegerAttr";
  let returnType = "::einsum::Precision";
  let convertFromStorage = "::einsum::Precision($_self.getInt())";
  let constBuilderCall = "$_builder.getI32IntegerAttr(int($0))";
}

def Tile_ScheduleAttr : AttrDef<Tile_Dialect, "Schedule"> {
  let mnemonic = "schedule";
  let summary = "how a kernel is tiled and mapped to threads";
  let parameters = (ins Tile_Notation<"::einsum::Schedule">:$value);
  let assemblyFormat = "`<` $value `>`";
}

#endif // EINSUM_TILE_BASE_TD
