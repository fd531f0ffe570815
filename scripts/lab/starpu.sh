# shellcheck shell=bash disable=SC2034
# StarPU with its communication trace, which the packaged build leaves out, on Debian's Open MPI.
# Some of its MPI programs, with few iterations, go to PREFIX/examples.
source_package=starpu
build_depends=(libopenmpi-dev openmpi-bin libhwloc-dev pkg-config autoconf automake libtool-bin)

build() {
    # The progress thread polls, and so yields its core, with a lock that the program's thread needs.
    # Where they share a core, that thread can starve for good. So rest where the lock is free.
    local progress=mpi/src/mpi/starpu_mpi_mpi.c
    sed -i 's/_starpu_mpi_test_detached_requests();/& starpu_usleep(100);/' "$progress"
    grep -qF 'starpu_usleep(100);' "$progress"

    autoreconf -fi
    ./configure --prefix="$1" --enable-mpi-verbose --with-mpicc="$(command -v mpicc.openmpi)" \
        --disable-static --disable-fortran --disable-cuda --disable-opencl --disable-socl \
        --disable-starpufft --disable-gcc-extensions --disable-build-doc --disable-build-tests \
        --disable-build-examples --enable-blas-lib=none CFLAGS=-O0
    make -C src install
    make -C mpi/src install

    mkdir "$1/examples"
    local program
    for program in tests/ring_sync tests/sync examples/comm/comm examples/stencil/stencil5; do
        mpicc.openmpi -o "$1/examples/${program##*/}" "mpi/$program.c" \
            -DSTARPU_QUICK_CHECK -Iinclude -Impi/include -Isrc -L"$1/lib" -Wl,-rpath,"$1/lib" \
            "$1"/lib/libstarpumpi-*.so "$1"/lib/libstarpu-*.so -lm
    done
}
