int32_t NAME(float x) {
    /* The bits of the nearest float16, ties to even. */
    const int32_t sign = signbit(x) ? 0x8000 : 0;
    int exponent;
    x = fabsf(x);
    if (!(x < 65520.0f)) return sign | (x != x ? 0x7e00 : 0x7c00);
    frexpf(x < 0x1p-14f ? 0x1p-14f : x, &exponent);
    return sign | (1024 * (exponent + 13) + (int32_t)rintf(ldexpf(x, 11 - exponent)));
}
