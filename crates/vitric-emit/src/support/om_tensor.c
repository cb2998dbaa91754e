/* Tensors and lists of them. An element type is ONNX's number for it.
 *
 * onnx-mlir's sessions make and free these with their own copy of its runtime. So the members are in its order, and
 * each pointer that it frees is a block of its own from malloc. */

typedef struct OMTensor {
    void *allocated, *data;
    int64_t offset; /* Always 0. */
    int64_t *shape, *strides, rank;
    int type;
    int64_t owning;
} OMTensor;

typedef struct OMTensorList {
    OMTensor **tensors;
    int64_t size;
    _Bool is_shallow;
} OMTensorList;

enum { TYPE_COUNT = 17 };

SHARED const int OM_DATA_TYPE_SIZE[TYPE_COUNT] = {0, 4, 1, 1, 2, 2, 4, 8, sizeof(char *), 1, 2, 8, 4, 8, 8, 16, 2};

SHARED const char *OM_DATA_TYPE_NAME[TYPE_COUNT] = {
    "undefined", "float",    "uint8_t", "int8_t",   "uint16_t", "int16_t",        "int32_t",         "int64_t", "const char *",
    "_Bool",     "_Float16", "double",  "uint32_t", "uint64_t", "_Complex float", "_Complex double", "",
};

SHARED void *omTensorGetDataPtr(const OMTensor *tensor) { return tensor->data; }
SHARED void *omTensorGetAllocatedPtr(const OMTensor *tensor) { return tensor->allocated; }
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
    OMTensor *tensor = malloc(sizeof *tensor);
    int64_t *sizes = calloc((size_t)rank + 1, sizeof *sizes), *strides = calloc((size_t)rank + 1, sizeof *strides);
    if (!tensor || !sizes || !strides) {
        free(tensor);
        free(sizes);
        free(strides);
        return NULL;
    }
    *tensor = (OMTensor){data, data, 0, sizes, strides, rank, type, owning};
    omTensorSetShape(tensor, shape);
    uint64_t stride = 1;
    for (int64_t axis = rank; axis-- > 0; stride *= (uint64_t)shape[axis]) tensor->strides[axis] = (int64_t)stride;
    return tensor;
}

SHARED OMTensor *omTensorCreate(void *data, const int64_t *shape, int64_t rank, int type) {
    return omTensorCreateWithOwnership(data, shape, rank, type, 0);
}

SHARED void omTensorDestroy(OMTensor *tensor) {
    if (!tensor) return;
    if (tensor->owning) free(tensor->allocated);
    free(tensor->shape);
    free(tensor->strides);
    free(tensor);
}

SHARED OMTensor *omTensorCreateEmpty(const int64_t *shape, int64_t rank, int type) {
    OMTensor *tensor = omTensorCreateWithOwnership(NULL, shape, rank, type, 1);
    if (!tensor) return NULL;
    size_t bytes = (size_t)element_bytes(tensor);
    int overflows = 0;
    for (int64_t axis = 0; axis < rank; axis++) overflows |= __builtin_mul_overflow(bytes, shape[axis], &bytes);
    tensor->data = tensor->allocated = overflows ? NULL : malloc(bytes > 0 ? bytes : 1);
    if (tensor->data) return tensor;
    omTensorDestroy(tensor);
    return NULL;
}

static OMTensorList *empty_list(int64_t size) {
    OMTensorList *list = size < 0 ? NULL : malloc(sizeof *list);
    OMTensor **tensors = list ? calloc((size_t)size + 1, sizeof *tensors) : NULL;
    if (tensors) {
        *list = (OMTensorList){tensors, size, 0};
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
