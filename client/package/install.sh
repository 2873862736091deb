#!/bin/sh
# `make install`: copies the tree in $BUILD below $DESTDIR$PREFIX, with the units and the docs.
# Only the units name PREFIX, so the rest can be moved. A manifest lists the files for uninstall.sh.
set -eu
umask 022

case $PREFIX in
/*) PREFIX=${PREFIX%/} ;;
*) echo "PREFIX must be an absolute path, not '$PREFIX'" >&2 && exit 2 ;;
esac
root=${DESTDIR:-}$PREFIX
manifest=share/nvvmd/manifest

mkdir -p "$root/${manifest%/*}"

# put SOURCE PLACE. install(1) replaces a file rather than rewriting it, so a daemon can be running.
put() {
    mkdir -p "$root/${2%/*}"
    if [ -L "$1" ]; then
        ln -sfn "$(readlink "$1")" "$root/$2"
    elif [ -x "$1" ]; then
        install -m 755 "$1" "$root/$2"
    else
        install -m 644 "$1" "$root/$2"
    fi
    echo "$2" >>"$root/$manifest"
}

# put_unit SOURCE FOLDER, with the paths of this installation, quoted as systemd wants them.
put_unit() {
    put "$1" "$2/${1##*/}"
    sed -i -e "s|^ExecStart=nvvmd|ExecStart=$(unit_word "$PREFIX/bin/nvvmd")|" \
        -e "s|^ExecReload=nvvmc|ExecReload=$(unit_word "$PREFIX/bin/nvvmc")|" \
        -e "/^ExecStart=/s|/etc/nvvmd/nvvmd.conf|$(unit_word "$SYSCONFDIR/nvvmd/nvvmd.conf")|" \
        "$root/$2/${1##*/}"
}

unit_word() {
    printf '%s\n' "$1" | sed -e 's/%/%%/g' -e 's/[&|]/\\&/g' -e 's/.* .*/"&"/'
}

(cd "$BUILD" && find bin include lib libexec share ! -type d) | while read -r file; do
    put "$BUILD/$file" "$file"
done

{
    find . docs -maxdepth 1 -name '*.md'
    find LICENSE docs/examples -type f
} | while read -r file; do
    put "$file" "share/doc/nvvmd/${file#./}"
done

# In a home folder, systemd looks only below share/.
case $PREFIX in
*/.local) user_units=share/systemd/user ;;
*) user_units=lib/systemd/user ;;
esac
for unit in systemd/user/*; do put_unit "$unit" $user_units; done
for unit in systemd/system/*; do put_unit "$unit" lib/systemd/system; done
put systemd/sysusers.conf lib/sysusers.d/nvvmd.conf
put systemd/nvvmd.conf share/nvvmd/nvvmd.conf

configuration=${DESTDIR:-}$SYSCONFDIR/nvvmd/nvvmd.conf
[ -e "$configuration" ] || install -D -m 644 systemd/nvvmd.conf "$configuration"

sort -u -o "$root/$manifest" "$root/$manifest"
echo "Installed in $root"
[ ! -d .deps/cuda ] || echo "CUDA was not installed with it: set CUDA_HOME, such as to $PWD/.deps/cuda"
