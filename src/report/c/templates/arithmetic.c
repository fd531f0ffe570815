static wide floor_divide(wide a, wide b)
{
    return a / b - (a % b != 0 && (a < 0) != (b < 0));
}

static wide floor_remainder(wide a, wide b)
{
    return a - b * floor_divide(a, b);
}

static wide power(wide base, wide exponent)
{
    return exponent > 0 ? base * power(base, exponent - 1) : 1;
}

static int integer_log2(wide n)
{
    return n > 1 ? 1 + integer_log2(n / 2) : 0;
}
