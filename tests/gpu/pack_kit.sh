#!/bin/sh
# `make gpu-kit`: pack_kit.sh KIT BUNDLE [CORPUS] fills the folder KIT, which is laid out as a built
# checkout is. Files keep their times, by which tests know that an input need not be made again.
set -eu
kit=$1 bundle=$2 corpus=${3:-}

rm -rf "$kit"
mkdir -p "$kit"
cp -a "$bundle" "$kit/build"
mkdir "$kit/build/tests"
cp -a "$BUILD/tests/gpu" "$BUILD/tests/libptx.a" "$BUILD/bundled/tests/find-toolkit" "$kit/build/tests"
strip --strip-debug "$kit/build/tests/libptx.a" "$kit/build/tests/find-toolkit"

tar -c --exclude __pycache__ --exclude build.mk LICENSE tests/conftest.py tests/pytest.ini tests/gpu \
    tests/harness tests/meaning tests/differential tests/e2e/ir/faults \
    tests/driver tests/ptx/ptx.h protocol/base/*.h | tar -x -C "$kit"

if [ -n "$corpus" ]; then
    cp -RL --preserve=timestamps "$corpus" "$kit/corpus"
fi

cat >"$kit/run" <<'END'
#!/bin/sh
exec "${PYTHON:-python3}" "$(dirname "$0")/tests/gpu/kit.py" "$@"
END
chmod +x "$kit/run"
