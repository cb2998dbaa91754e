float NAME(int32_t bits) {
    const int exponent = (int)((bits & 0x7c00) >> 10), fraction = (int)(bits & 0x3ff);
    const float x = exponent == 31 ? (fraction ? NAN : INFINITY)
                  : exponent == 0  ? ldexpf((float)fraction, -24)
                                   : ldexpf((float)(1024 + fraction), exponent - 25);
    return bits & 0x8000 ? -x : x;
}
