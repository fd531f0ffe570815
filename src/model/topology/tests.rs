use super::*;

fn small_grids() -> impl Iterator<Item = Grid> {
    let shapes = (1..=12).flat_map(|nodes| (1..=3).flat_map(move |n| grids(nodes, n).unwrap()));
    shapes.flat_map(|dims| {
        let periods = move |bits: usize, n| (0..n).map(|axis| bits >> axis & 1 == 1).collect();
        (0..1 << dims.len())
            .map(move |bits| Grid { periods: periods(bits, dims.len()), dims: dims.clone() })
    })
}

#[test]
fn ranks_are_row_major_and_wrap_only_where_periodic() {
    let grid = Grid { dims: vec![2, 3], periods: vec![false, true] };
    assert_eq!(grid.coords(5), [1, 2]);
    assert_eq!(grid.rank(&[1, -4]), Some(5));
    assert_eq!(grid.rank(&[2, 0]), None);
    assert_eq!(grid.slice(4, &[true, false]).1, [1, 4]);
    assert_eq!(grid.slice(4, &[false, false]), (Grid::default(), vec![4]));
}

#[test]
fn each_block_on_a_grid_comes_from_one_that_is_sent_here() {
    for grid in small_grids() {
        for rank in 0..grid.nodes() {
            assert_eq!(grid.rank(&grid.coords(rank)), Some(rank));
            let sources: Vec<_> = grid.neighbourhood(rank).sources.into_iter().flatten().collect();
            for (at, source) in sources.iter().enumerate() {
                assert_eq!(grid.neighbourhood(source.rank).destinations[source.block], Some(rank));
                assert!(!sources[..at].contains(source), "{grid:?}");
            }
        }
    }
}

#[test]
fn on_a_ring_of_one_what_goes_down_comes_from_above() {
    let sources = Grid { dims: vec![1], periods: vec![true] }.neighbourhood(0).sources;
    assert_eq!(sources, [1, 0].map(|block| Some(Source { rank: 0, block })));
}

#[test]
fn repeated_edges_match_in_order() {
    let destinations = |source: usize| [vec![2, 1, 2], vec![0, 2]][source].clone();
    assert_eq!(matching_blocks(2, &[0, 1, 0], destinations), Ok(vec![0, 1, 2]));
    assert_eq!(matching_blocks(2, &[1, 1], destinations), Err(1));
}

#[test]
fn balanced_dimensions_fit_the_examples_of_the_standard() {
    assert_eq!(balanced(6, 2, false).unwrap(), [[3, 2]]);
    assert_eq!(balanced(7, 2, false).unwrap(), [[7, 1]]);
    assert_eq!(balanced(72, 2, false).unwrap(), [[9, 8], [12, 6]]);
    assert_eq!(balanced(72, 2, true).unwrap(), [[9, 8]]);
    assert!(balanced(2, 0, false).unwrap().is_empty());
}

#[test]
fn every_grid_of_the_least_spread_is_balanced() {
    for (nodes, count) in (1..=200).flat_map(|nodes| (1..=4).map(move |count| (nodes, count))) {
        let mut all = grids(nodes, count).unwrap();
        all.retain(|dims| dims.is_sorted_by(|a, b| a >= b));
        let spread = |dims: &Vec<usize>| dims[0] - dims[count - 1];
        let least = all.iter().map(spread).min();
        all.retain(|dims| Some(spread(dims)) == least);
        assert_eq!(balanced(nodes, count, true).unwrap(), all);
    }
}
