/* Rust's library imports this function, which Wine 8 lacks. */
unsigned char SystemFunction036(void *buffer, unsigned long bytes);

__declspec(dllexport) int ProcessPrng(void *buffer, unsigned long long bytes) { return SystemFunction036(buffer, bytes); }
