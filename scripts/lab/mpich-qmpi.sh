# shellcheck shell=bash disable=SC2034
# MPICH with QMPI and its performance variables, which the packaged build leaves out.
# It has no launcher of its own: start its programs with Debian's mpiexec.mpich.
source_package=mpich
build_depends=(mpich python3 autoconf automake libtool-bin)

build() {
    ./configure --prefix="$1" --enable-qmpi --enable-mpit-pvars=all --with-device=ch3:nemesis \
        --with-datatype-engine=dataloop --without-yaksa --without-hwloc --with-pm=none \
        --with-pmi=simple --disable-fortran --disable-cxx --disable-romio --disable-static \
        --enable-fast=O0
    make
    make install
}
