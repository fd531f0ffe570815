# shellcheck shell=bash disable=SC2034
# PAPI with its network components, which the packaged build leaves out.
source_package=papi
build_depends=(libpfm4-dev)

build() {
    cd src || return
    ./configure --prefix="$1" --with-components="net infiniband" --with-tests=no \
        --with-static-lib=no --with-shlib-tools --with-pfm-incdir=/usr/include \
        --with-pfm-libdir="/usr/lib/$(gcc -print-multiarch)" LDFLAGS="-Wl,-rpath,$1/lib"
    make
    make -j1 install-lib install-utils
}
