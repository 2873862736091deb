#!/usr/bin/env bash
# `make bundle`: bundle.sh FOLDER installs the tree in $BUILD there, with the libraries that it
# needs and their licences. These come from Debian's packages, installed or unpacked in $UNPACKED.
set -euo pipefail
umask 022

tree=$1
licences=$tree/share/doc/nvvmd/licences

# The libraries that these files load, but for glibc's, and for libgcc_s, which CUDA needs too.
needed_by() {
    ldd "$@" | sort -u |
        awk '$2 == "=>" && $1 !~ /^lib(c|m|dl|rt|pthread|resolv|gcc_s)\.so/ { print $3 }' | uniq
}

# Copies the licence of a file's package, and notes where its source is.
credit() {
    local file root='' package
    file=$(realpath -e "$1")
    [[ -z ${UNPACKED:-} || $file != "$UNPACKED"/* ]] || root=$UNPACKED
    local query=(dpkg-query --admindir="$root/var/lib/dpkg")
    # Packages still name /lib for some of what is in /usr/lib.
    package=$("${query[@]}" --search "*${file#"$root"/usr}" | sed 's/:.*//;q')
    install -D -m 644 "$root/usr/share/doc/$package/copyright" "$licences/$package"
    "${query[@]}" --show -f "${1##*/}\\t$package\\t\${source:Package} \${source:Version}\\n" \
        "$package" >>"$licences/INDEX"
}

rm -rf "$tree" "$tree.stage"
DESTDIR=$tree.stage PREFIX=/opt/nvvmd SYSCONFDIR=/etc client/package/install.sh >/dev/null
mv "$tree.stage/opt/nvvmd" "$tree"
rm -r "$tree.stage" "$tree/share/nvvmd/manifest"

mapfile -t programs < <(find "$tree"/{bin,lib,libexec} -type f -perm -u+x)
strip --strip-unneeded "${programs[@]}"
strip --strip-debug "$tree/lib/libnvvmc.a"

mkdir "$tree/lib/bundled" "$licences"
printf 'file\tlicence\tsource package\n' >"$licences/INDEX"
curl=$($CC -print-file-name=libcurl.so.4) # loaded on demand
for library in "$curl" $(needed_by "${programs[@]}" "$curl"); do
    install -m 644 "$library" "$tree/lib/bundled"
    credit "$library"
done
credit "$($LLVM_CONFIG --libdir)/libLLVMCore.a"
for archive in libstdc++.a libiberty.a; do
    credit "$($CC -print-file-name=$archive)"
done
cp -RL /usr/share/common-licenses "$licences"
