/* Printing tensors. */

static void print_numbers(const int64_t *numbers, int64_t count, const char *separator) {
    for (int64_t at = 0; at < count; at++) printf("%s%lld", at > 0 ? separator : "", (long long)numbers[at]);
}

static float float_of_bits(uint32_t bits) {
    float number;
    memcpy(&number, &bits, sizeof number);
    return number;
}

static float float_of_half(uint32_t half) {
    uint32_t bits = (half & 0x8000) << 16 | (half & 0x7fff) << 13;
    /* The factor makes up for the difference in the exponents' biases. */
    return (half & 0x7c00) == 0x7c00 ? float_of_bits(bits | 0x7f800000) : float_of_bits(bits) * 0x1p112f;
}

/* Types that no model has are shown as their bytes. */
static void print_element(const OMTensor *tensor, int64_t at, const char *float_format) {
    const void *data = tensor->data;
    switch (tensor->type) {
    case 1: printf(float_format, (double)((const float *)data)[at]); break;
    case 2: case 9: printf("%d", ((const uint8_t *)data)[at]); break;
    case 3: printf("%d", ((const int8_t *)data)[at]); break;
    case 4: printf("%d", ((const uint16_t *)data)[at]); break;
    case 5: printf("%d", ((const int16_t *)data)[at]); break;
    case 6: printf("%lld", (long long)((const int32_t *)data)[at]); break;
    case 7: printf("%lld", (long long)((const int64_t *)data)[at]); break;
    case 10: printf(float_format, (double)float_of_half(((const uint16_t *)data)[at])); break;
    case 11: printf(float_format, ((const double *)data)[at]); break;
    case 12: printf("%llu", (unsigned long long)((const uint32_t *)data)[at]); break;
    case 13: printf("%llu", (unsigned long long)((const uint64_t *)data)[at]); break;
    case 16: printf(float_format, (double)float_of_bits((uint32_t)((const uint16_t *)data)[at] << 16)); break;
    default:
        printf("0x");
        for (int64_t unit = element_bytes(tensor), byte = unit; byte-- > 0;) {
            printf("%02x", ((const uint8_t *)data)[at * unit + byte]);
        }
    }
}

static const char *type_name(const OMTensor *tensor) {
    return element_bytes(tensor) > 0 ? OM_DATA_TYPE_NAME[tensor->type] : "undefined";
}

static void print_type(const OMTensor *tensor) {
    print_numbers(tensor->shape, tensor->rank, "x");
    printf("%s%s", tensor->rank > 0 ? "x" : "", type_name(tensor));
}

static void print_nested(const OMTensor *tensor, int64_t axis, int64_t first) {
    if (axis == tensor->rank) {
        print_element(tensor, first, "%f");
        return;
    }
    putchar('[');
    for (int64_t at = 0; at < tensor->shape[axis]; at++) {
        if (at > 0) printf(", ");
        print_nested(tensor, axis + 1, first + at * tensor->strides[axis]);
    }
    putchar(']');
}

/* Line for line as onnx-mlir has it. */
static void print_in_full(const OMTensor *tensor) {
    printf("\n\trank = %lld\n\tdataType = %s\n", (long long)tensor->rank, type_name(tensor));
    printf("\tnumElems = %lld\n\tshape: ", (long long)omTensorGetNumElems(tensor));
    for (int64_t axis = 0; axis < tensor->rank; axis++) printf("[%lld]", (long long)tensor->shape[axis]);
    printf("\n\tstrides: ");
    for (int64_t axis = 0; axis < tensor->rank; axis++) printf("[%lld]", (long long)tensor->strides[axis]);
    printf("\n\ttype: ");
    print_type(tensor);
    printf("\n\tdata: (");
    print_nested(tensor, 0, 0);
    printf(")\n");
}

/* In the message, %t stands for the type, %s for a longer description, %d for the elements, and %e for its end. A
 * message with none of them is followed by the signature and the data. */
SHARED void omTensorPrint(const char *message, const OMTensor *tensor) {
    int has_fields = 0;
    for (; *message; message++) {
        char field = message[0] == '%' && message[1] && strchr("tsde", message[1]) ? *++message : 0;
        has_fields |= field != 0;
        if (field == 'e') break;
        if (field == 0) putchar(*message);
        if (field == 't' || field == 's') print_type(tensor);
        if (field == 's') {
            printf(", %lld elements, strides ", (long long)omTensorGetNumElems(tensor));
            print_numbers(tensor->strides, tensor->rank, ", ");
        }
        for (int64_t at = 0, count = field == 'd' ? omTensorGetNumElems(tensor) : 0; at < count; at++) {
            if (at > 0) printf(", ");
            print_element(tensor, at, "%g");
        }
    }
    if (!has_fields) print_in_full(tensor);
    putchar('\n');
}
