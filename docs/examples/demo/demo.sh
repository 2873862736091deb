#!/usr/bin/env bash
# Compiles wave.ll to PTX and to a cubin, twice, through a daemon with an empty cache of its own.
# Then edits a kernel of letters.cu, and rebuilds it through the launcher and with nvcc.
set -euo pipefail

folder=$(mktemp -d)
trap 'NVVMD_NO_START=1 nvvmc stop >/dev/null || true; rm -rf "$folder"' EXIT
export NVVMD_SOCKET=$folder/socket NVVMD_CACHE_DIR=$folder/cache
cp "$(dirname "$0")"/{wave.ll,letters.cu} "$folder"
cd "$folder"
PATH=${CUDA_HOME:+$CUDA_HOME/bin:}$PATH

compile() {
    local start=${EPOCHREALTIME//[.,]/} reply tenths
    reply=$(nvvmc compile --json "$@") || { echo "$reply" >&2 && exit 1; }
    tenths=$(((${EPOCHREALTIME//[.,]/} - start) / 100))
    [[ $reply =~ \"cache\":[[:space:]]*\"([a-z]+)\" ]]
    printf '  %-50s %-5s %5d.%d ms\n' "nvvmc compile $*" "${BASH_REMATCH[1]}" \
        $((tenths / 10)) $((tenths % 10))
}

echo "The first request also starts the daemon:"
compile -a sm_80 -o wave.ptx wave.ll
echo "Each step is compiled once:"
compile -a sm_90 -o wave.ptx wave.ll
compile -a sm_90 -o wave.cubin wave.ll
echo "The same again:"
compile -a sm_90 -o again.ptx wave.ll
compile -a sm_90 -o again.cubin wave.ll
cmp wave.ptx again.ptx
cmp wave.cubin again.cubin
echo "The bytes are the same: $(wc -l <wave.ptx) lines of PTX, and a cubin of $(wc -c <wave.cubin) bytes."

timed() {
    local start=${EPOCHREALTIME//[.,]/}
    "$@"
    printf '  %-50s %13d ms\n' "$*" $(((${EPOCHREALTIME//[.,]/} - start) / 1000))
}

if command -v nvcc >/dev/null; then
    echo
    echo "A CUDA source, through the launcher, and again unchanged:"
    timed nvvmc nvcc -O2 -c letters.cu -o ours.o
    timed nvvmc nvcc -O2 -c letters.cu -o ours.o
    echo "After an edit of its kernel, beside nvcc:"
    sed -i 's/atomicAdd(&counts\[letter\], 1)/atomicAdd(\&counts[letter], 2)/' letters.cu
    timed nvvmc --explain nvcc -O2 -c letters.cu -o ours.o
    timed nvcc -O2 -c letters.cu -o theirs.o
    for section in .text .nv_fatbin; do
        cmp <(readelf -x $section ours.o) <(readelf -x $section theirs.o)
    done
    echo "The code for the host and for the device is the same."
fi
echo
nvvmc stats
