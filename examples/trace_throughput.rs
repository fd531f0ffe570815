//! How fast `runner trace` is, against splitting the same files into lines.
//!
//!     cargo run --release -p mpispec --example trace_throughput

use std::error::Error;
use std::fs::File;
use std::io::{self, BufRead, BufReader, BufWriter, Write};
use std::path::{Path, PathBuf};
use std::time::Instant;

use mpispec::trace::{self, Format};

const RANKS: usize = 12;
const MESSAGES: usize = 400_000;
const REPEATS: usize = 5;

/// A ring in which each message has a tag of its own, in one tagged file or a file a rank.
fn write_ring(folder: &Path, files: usize) -> io::Result<Vec<PathBuf>> {
    let paths: Vec<_> = (0..files).map(|file| folder.join(format!("{file}.log"))).collect();
    let logs = paths.iter().map(|path| File::create(path).map(BufWriter::new));
    let mut logs = logs.collect::<io::Result<Vec<_>>>()?;
    for tag in 0..MESSAGES {
        let (from, to) = (tag % RANKS, (tag + 1) % RANKS);
        for (rank, middle) in [
            (from, format!("-->:{to}:42:{tag}")),
            (from, format!("-->:{to}:43:{tag}")),
            (to, "<--:-1:42:42".into()),
            (to, format!("<--:{from}:42:{tag}")),
            (to, format!("<--:{from}:43:{tag}")),
        ] {
            let log = &mut logs[rank % files];
            if files == 1 {
                write!(log, "[1,{rank}]<stderr>:")?;
            }
            let end = "MPI_COMM_WORLD:0x7f72a00011b0:32:1:_starpu_mpi_isend_size_func:421";
            writeln!(log, "[{rank}][starpu_mpi] :{rank}:{middle}:{end}")?;
        }
    }
    logs.iter_mut().try_for_each(Write::flush)?;
    Ok(paths)
}

fn read_lines(paths: &[PathBuf]) -> io::Result<usize> {
    let (mut bytes, mut line) = (0, Vec::new());
    for path in paths {
        let mut reader = BufReader::with_capacity(64 << 10, File::open(path)?);
        while reader.read_until(b'\n', &mut line)? > 0 {
            bytes += line.len();
            line.clear();
        }
    }
    Ok(bytes)
}

fn main() -> Result<(), Box<dyn Error>> {
    let format = Format::starpu();
    for (name, files) in [("one tagged log", 1), ("a file a rank", RANKS)] {
        let folder = tempfile::tempdir()?;
        let paths = write_ring(folder.path(), files)?;
        let (mut megabytes, mut reading, mut checking) = (0.0, f64::MAX, f64::MAX);
        for _ in 0..REPEATS {
            let start = Instant::now();
            megabytes = read_lines(&paths)? as f64 / 1e6;
            reading = reading.min(start.elapsed().as_secs_f64());
            let start = Instant::now();
            assert!(trace::check(&paths, &format, None)?.passed);
            checking = checking.min(start.elapsed().as_secs_f64());
        }
        let (speed, ratio) = (megabytes / checking, checking / reading);
        println!(
            "{name}: {megabytes:.0} MB at {speed:.0} MB/s, {ratio:.1} times reading its lines"
        );
    }
    Ok(())
}
