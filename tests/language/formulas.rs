use mpispec::formula::{Formula, Scope};

/// On rank 0 of 4.
fn eval(text: &str) -> String {
    let mut scope = Scope::default();
    let formula = Formula::parse(text, 0..text.len(), &mut scope);
    match formula.and_then(|formula| formula.eval(&mut scope.values(Some(0), 4))) {
        Ok(value) => value.to_string(),
        Err(problem) => format!("error: {}", problem.message()),
    }
}

#[track_caller]
fn all(table: &[(&str, &str)]) {
    for (formula, expected) in table {
        assert_eq!(eval(formula), *expected, "{formula}");
    }
}

#[test]
fn division_floors_and_the_remainder_follows() {
    all(&[
        ("(rank - 1) % size", "3"),
        ("-7 / 2", "-4"),
        ("7 / -2", "-4"),
        ("7 % -2", "-1"),
        ("7.0 / 2", "3.5"),
    ]);
}

#[test]
fn operators_bind_as_in_c() {
    all(&[
        ("1 + 2 * 3 << 1", "14"),
        ("1 | 2 & 3 == 3", "1"),
        ("rank ? 1 : size > 2 ? 2 : 3", "2"),
        ("!0 && ~0 == -1", "true"),
        ("0..size - 1", "0..3"),
        ("rank == 0 || 1 / rank", "true"),
    ]);
}

#[test]
fn integers_are_exact_over_both_64_bit_types() {
    all(&[
        ("0xffffffffffffffff", "18446744073709551615"),
        ("-9223372036854775808", "-9223372036854775808"),
        ("type_max(unsigned_long) + 1", "error: integer overflow"),
        ("type_min(int64_t) - 1", "error: integer overflow"),
        ("pow(2, 64)", "error: integer overflow"),
        ("type_max(uint64_t) * type_max(uint64_t)", "error: integer overflow"),
        ("1 % rank", "error: division by zero"),
    ]);
}

#[test]
fn lists_and_functions() {
    all(&[
        ("sum(k * k for k in 0..size)", "14"),
        ("[k for k in 0..9 if k % 4 == 1] + [size]", "[1, 5, 4]"),
        ("max(3, 1.5, size) + min([7, 2])", "6"),
        ("[log2(9), ceil_log2(9), abs(-3), len(2..7)]", "[3, 4, 3, 5]"),
        ("[5, 6][1] in 0..7", "true"),
        ("[1][1]", "error: index 1 is outside a list of 1"),
        ("sum", "sum"),
    ]);
}

#[test]
fn constants_are_accepted_as_typed_in_c() {
    all(&[
        (
            "[MPI_INT, Mpi_Sum, MPI_COMM_WORLD, MPI_2INT, MPI_ANY_SOURCE]",
            "[int, sum, world, 2int, any_source]",
        ),
        ("MPI_Type_vector(4, 1, 2, MPI_DOUBLE)", "vector(4, 1, 2, double)"),
    ]);
}

#[test]
fn huge_formulas_are_refused() {
    for text in ["(".repeat(100_000), "1+".repeat(100_000) + "1", "-".repeat(100_000) + "1"] {
        assert_eq!(eval(&text), "error: the operators of a formula may nest 100 deep at most");
    }
    assert!(
        eval("sum(sum(0..100000) for k in 0..100000)").contains("may go through 4000000 items")
    );
    assert!(eval("contiguous(2000000000, contiguous(2000000000, int))").contains("2^50"));
}
