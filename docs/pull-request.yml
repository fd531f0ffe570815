name: MPI conformance
on: pull_request

permissions:
  contents: read

jobs:
  specs:
    runs-on: ubuntu-latest
    timeout-minutes: 30
    steps:
      - uses: actions/checkout@v4
      # Replace this with the build of the library that you test, and set MPICC to its wrapper.
      - name: Install an MPI library
        run: sudo apt-get update && sudo apt-get install -y libopenmpi-dev openmpi-bin
      - name: Install the runner
        env:
          MPISPEC_GIT: ${{ vars.MPISPEC_GIT }}
        run: cargo install --locked --git "$MPISPEC_GIT" mpispec-runner
      - name: Run the specs
        run: runner test specs -n 1,2,4 --snapshots check --junit junit.xml --html report.html
      - name: Publish the reports
        if: ${{ !cancelled() }}
        uses: actions/upload-artifact@v4
        with:
          name: mpispec-reports
          path: |
            junit.xml
            report.html
