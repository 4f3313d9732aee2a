# What tools/quickstart, tools/check and tools/lint share. They source it.
#
#   MLIR_DIR      an MLIR 22 to use in place of Debian's
#   EINSUM_VENV   a Python environment to use in place of .venv

set -euo pipefail

root=$(cd "$(dirname "${BASH_SOURCE[0]}")/.." && pwd)
build=$root/build
venv=$(realpath -m "${EINSUM_VENV:-$root/.venv}")
python=$venv/bin/python

say() { printf '==> %s\n' "$*"; }
die() {
  printf 'error: %s\n' "$*" >&2
  exit 1
}
have() { command -v "$1" >/dev/null; }

# Prints the comment at the top of the running script.
usage() { sed -n '2,/^$/s/^# \{0,1\}//p' "$0"; }

# Installs those of the named Debian packages that are missing.
install_packages() {
  if ! have apt-get; then
    say "No apt-get here, so the equivalents of these must be installed: $*"
    return
  fi
  local name missing=() as_root=()
  for name in "$@"; do
    [[ $(dpkg-query -W -f '${db:Status-Status}' "$name" 2>/dev/null) == installed ]] ||
      missing+=("$name")
  done
  ((${#missing[@]})) || return 0
  if ((EUID != 0)); then
    have sudo || die "run this as root first: apt-get install ${missing[*]}"
    as_root=(sudo)
  fi
  say "Installing ${missing[*]}"
  "${as_root[@]}" apt-get update -qq ||
    say "Some package lists could not be updated; trying those at hand"
  "${as_root[@]}" env DEBIAN_FRONTEND=noninteractive \
    apt-get install -qq -y --no-install-recommends "${missing[@]}" >/dev/null ||
    die "cannot install ${missing[*]}. Where the distribution has no LLVM 22," \
      "add LLVM's own apt repository, or build MLIR 22 and set MLIR_DIR."
}

install_toolchain() {
  local packages=(build-essential ccache cmake git libgtest-dev liblzma-dev
    libzstd-dev ninja-build pkg-config python3-dev python3-venv zlib1g-dev)
  if [[ -z ${MLIR_DIR:-} ]]; then
    packages+=(libmlir-22-dev mlir-22-tools llvm-22-dev llvm-22-tools clang-22 lld-22)
  else
    [[ -n ${CXX:-} ]] || have clang++-22 || have clang++ || packages+=(clang-22)
    have ld.lld-22 || have ld.lld || packages+=(lld-22)
  fi
  install_packages "${packages[@]}"
}

pip_install() {
  PIP_ROOT_USER_ACTION=ignore "$python" -m pip install --quiet --disable-pip-version-check "$@"
}

install_python_tools() {
  if [[ ! -x $python ]]; then
    [[ -z ${EINSUM_VENV:-} ]] || die "EINSUM_VENV is $venv, which has no bin/python"
    say "Creating $venv"
    python3 -m venv "$venv"
  fi
  pip_install -r "$root/tools/requirements.txt"
}

# Takes from NVIDIA's Python packages whatever no CUDA Toolkit provides.
install_cuda_tools() {
  local folder packages=()
  for folder in "${CUDA_HOME:-}" "${CUDA_PATH:-}" /usr/local/cuda; do
    [[ -z $folder || ! -x $folder/bin/ptxas ]] || PATH=$PATH:$folder/bin
  done
  have ptxas || packages+=('nvidia-cuda-nvcc==13.0.*' 'nvidia-cuda-runtime==13.0.*'
    'nvidia-cuda-crt==13.0.*' 'nvidia-cuda-cccl==13.0.*' 'nvidia-nvvm==13.0.*')
  have cuobjdump || packages+=(nvidia-cuda-cuobjdump)
  have nvdisasm || packages+=(nvidia-cuda-nvdisasm)
  ((${#packages[@]})) || return 0
  pip_install "${packages[@]}"
  folder=$("$python" -c 'import sysconfig; print(sysconfig.get_path("purelib"))')
  PATH=$PATH:$folder/nvidia/cu13/bin
}

# Configures build/, and then builds the named targets, or everything.
build_project() {
  local options=(-DEINSUM_BUILD_PYTHON=ON "-DPython_EXECUTABLE=$python")
  [[ -f $build/CMakeCache.txt ]] || options+=(-G Ninja)
  [[ -z ${MLIR_DIR:-} ]] || options+=("-DMLIR_DIR=$MLIR_DIR")
  cmake -S "$root" -B "$build" --log-level=WARNING "${options[@]}"
  cmake --build "$build" --parallel "${CMAKE_BUILD_PARALLEL_LEVEL:-$(nproc)}" \
    ${1:+--target "$@"}
}

install_and_build() {
  install_toolchain
  install_python_tools
  install_cuda_tools
  say "Building into $build"
  build_project
}
