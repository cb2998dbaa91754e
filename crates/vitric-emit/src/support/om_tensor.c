/* Tensors and lists of them. An element type is ONNX's number for it. */

typedef struct OMTensor {
    void *data;
    int64_t rank, owning, *shape, *strides;
    int type;
} OMTensor;

typedef struct OMTensorList {
    OMTensor **tensors;
    int64_t size;
} OMTensorList;

enum { TYPE_COUNT = 17 };

SHARED const int OM_DATA_TYPE_SIZE[TYPE_COUNT] = {0, 4, 1, 1, 2, 2, 4, 8, sizeof(char *), 1, 2, 8, 4, 8, 8, 16, 2};

SHARED const char *OM_DATA_TYPE_NAME[TYPE_COUNT] = {
    "undefined", "float",    "uint8_t", "int8_t",   "uint16_t", "int16_t",        "int32_t",         "int64_t", "const char *",
    "_Bool",     "_Float16", "double",  "uint32_t", "uint64_t", "_Complex float", "_Complex double", "",
};

SHARED void *omTensorGetDataPtr(const OMTensor *tensor) { return tensor->data; }
SHARED void *omTensorGetAllocatedPtr(const OMTensor *tensor) { return tensor->data; }
SHARED const int64_t *omTensorGetShape(const OMTensor *tensor) { return tensor->shape; }
SHARED const int64_t *omTensorGetStrides(const OMTensor *tensor) { return tensor->strides; }
SHARED int64_t omTensorGetRank(const OMTensor *tensor) { return tensor->rank; }
SHARED int omTensorGetDataType(const OMTensor *tensor) { return tensor->type; }
SHARED void omTensorSetDataType(OMTensor *tensor, int type) { tensor->type = type; }
SHARED int64_t omTensorGetOwning(const OMTensor *tensor) { return tensor->owning; }
SHARED void omTensorSetOwning(OMTensor *tensor, int64_t owning) { tensor->owning = owning; }

static int64_t element_bytes(const OMTensor *tensor) {
    return tensor->type >= 0 && tensor->type < TYPE_COUNT ? OM_DATA_TYPE_SIZE[tensor->type] : 0;
}

SHARED void omTensorSetShape(OMTensor *tensor, const int64_t *shape) {
    for (int64_t axis = 0; axis < tensor->rank; axis++) tensor->shape[axis] = shape[axis];
}

SHARED void omTensorSetStrides(OMTensor *tensor, const int64_t *strides) {
    for (int64_t axis = 0; axis < tensor->rank; axis++) tensor->strides[axis] = strides[axis];
}

SHARED void omTensorSetStridesWithPyArrayStrides(OMTensor *tensor, const int64_t *bytes) {
    int64_t unit = element_bytes(tensor);
    for (int64_t axis = 0; unit > 0 && axis < tensor->rank; axis++) tensor->strides[axis] = bytes[axis] / unit;
}

SHARED int64_t omTensorGetNumElems(const OMTensor *tensor) {
    uint64_t count = 1;
    for (int64_t axis = 0; axis < tensor->rank; axis++) count *= (uint64_t)tensor->shape[axis];
    return (int64_t)count;
}

SHARED int64_t omTensorGetBufferSize(const OMTensor *tensor) {
    return (int64_t)((uint64_t)omTensorGetNumElems(tensor) * (uint64_t)element_bytes(tensor));
}

SHARED OMTensor *omTensorCreateWithOwnership(void *data, const int64_t *shape, int64_t rank, int type, int64_t owning) {
    if (rank < 0 || rank > INT16_MAX) return NULL;
    OMTensor *tensor = malloc(sizeof *tensor + 2 * (size_t)rank * sizeof(int64_t));
    if (!tensor) return NULL;
    int64_t *numbers = (int64_t *)(tensor + 1);
    *tensor = (OMTensor){data, rank, owning, numbers, numbers + rank, type};
    omTensorSetShape(tensor, shape);
    uint64_t stride = 1;
    for (int64_t axis = rank; axis-- > 0; stride *= (uint64_t)shape[axis]) tensor->strides[axis] = (int64_t)stride;
    return tensor;
}

SHARED OMTensor *omTensorCreate(void *data, const int64_t *shape, int64_t rank, int type) {
    return omTensorCreateWithOwnership(data, shape, rank, type, 0);
}

SHARED void omTensorDestroy(OMTensor *tensor) {
    if (tensor && tensor->owning) free(tensor->data);
    free(tensor);
}

SHARED OMTensor *omTensorCreateEmpty(const int64_t *shape, int64_t rank, int type) {
    OMTensor *tensor = omTensorCreateWithOwnership(NULL, shape, rank, type, 1);
    if (!tensor) return NULL;
    size_t bytes = (size_t)element_bytes(tensor);
    int overflows = 0;
    for (int64_t axis = 0; axis < rank; axis++) overflows |= __builtin_mul_overflow(bytes, shape[axis], &bytes);
    tensor->data = overflows ? NULL : malloc(bytes > 0 ? bytes : 1);
    if (tensor->data) return tensor;
    omTensorDestroy(tensor);
    return NULL;
}

static void print_numbers(const int64_t *numbers, int64_t count, const char *separator) {
    for (int64_t at = 0; at < count; at++) printf("%s%lld", at > 0 ? separator : "", (long long)numbers[at]);
}

/* Types that C lacks are shown as their bytes. */
static void print_element(const OMTensor *tensor, int64_t at) {
    const void *data = tensor->data;
    switch (tensor->type) {
    case 1: printf("%g", (double)((const float *)data)[at]); break;
    case 2: case 9: printf("%d", ((const uint8_t *)data)[at]); break;
    case 3: printf("%d", ((const int8_t *)data)[at]); break;
    case 4: printf("%d", ((const uint16_t *)data)[at]); break;
    case 5: printf("%d", ((const int16_t *)data)[at]); break;
    case 6: printf("%lld", (long long)((const int32_t *)data)[at]); break;
    case 7: printf("%lld", (long long)((const int64_t *)data)[at]); break;
    case 11: printf("%g", ((const double *)data)[at]); break;
    case 12: printf("%llu", (unsigned long long)((const uint32_t *)data)[at]); break;
    case 13: printf("%llu", (unsigned long long)((const uint64_t *)data)[at]); break;
    default:
        printf("0x");
        for (int64_t unit = element_bytes(tensor), byte = unit; byte-- > 0;) printf("%02x", ((const uint8_t *)data)[at * unit + byte]);
    }
}

/* In the message, %t stands for the type, %s for a longer description, %d for the elements, and %e for its end. */
SHARED void omTensorPrint(const char *message, const OMTensor *tensor) {
    const char *type = element_bytes(tensor) > 0 ? OM_DATA_TYPE_NAME[tensor->type] : "undefined";
    for (; *message; message++) {
        char field = message[0] == '%' && message[1] && strchr("tsde", message[1]) ? *++message : 0;
        if (field == 'e') break;
        if (field == 0) putchar(*message);
        if (field == 't' || field == 's') {
            print_numbers(tensor->shape, tensor->rank, "x");
            printf("%s%s", tensor->rank > 0 ? "x" : "", type);
        }
        if (field == 's') {
            printf(", %lld elements, strides ", (long long)omTensorGetNumElems(tensor));
            print_numbers(tensor->strides, tensor->rank, ", ");
        }
        for (int64_t at = 0, count = omTensorGetNumElems(tensor); field == 'd' && at < count; at++) {
            if (at > 0) printf(", ");
            print_element(tensor, at);
        }
    }
    putchar('\n');
}

static OMTensorList *empty_list(int64_t size) {
    OMTensorList *list = size < 0 ? NULL : malloc(sizeof *list);
    OMTensor **tensors = list ? calloc((size_t)size + 1, sizeof *tensors) : NULL;
    if (tensors) {
        *list = (OMTensorList){tensors, size};
        return list;
    }
    free(list);
    return NULL;
}

/* The list has a copy of the array. */
SHARED OMTensorList *omTensorListCreate(OMTensor **tensors, int64_t size) {
    OMTensorList *list = empty_list(size);
    for (int64_t at = 0; list && at < size; at++) list->tensors[at] = tensors[at];
    return list;
}

SHARED void omTensorListDestroyShallow(OMTensorList *list) {
    if (list) free(list->tensors);
    free(list);
}

SHARED void omTensorListDestroy(OMTensorList *list) {
    for (int64_t at = 0; list && at < list->size; at++) omTensorDestroy(list->tensors[at]);
    omTensorListDestroyShallow(list);
}

SHARED OMTensor **omTensorListGetOmtArray(const OMTensorList *list) { return list->tensors; }
SHARED int64_t omTensorListGetSize(const OMTensorList *list) { return list->size; }

SHARED OMTensor *omTensorListGetOmtByIndex(const OMTensorList *list, int64_t index) {
    return index >= 0 && index < list->size ? list->tensors[index] : NULL;
}
