/* Uses two models as a program written for onnx-mlir would. */
#include <assert.h>
#include <errno.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

typedef struct OMTensor OMTensor;
typedef struct OMTensorList OMTensorList;
enum { FLOAT = 1, INT64 = 7, FLOAT16 = 10 };

OMTensorList *run_main_graph(OMTensorList *), *run_main_graph_rows(OMTensorList *);
const char *const *omQueryEntryPoints(int64_t *);
const char *omInputSignature(const char *), *omOutputSignature(const char *);
OMTensor *omTensorCreate(void *, const int64_t *, int64_t, int), *omTensorCreateEmpty(const int64_t *, int64_t, int);
void *omTensorGetDataPtr(const OMTensor *);
const int64_t *omTensorGetStrides(const OMTensor *);
int64_t omTensorGetBufferSize(const OMTensor *), omTensorListGetSize(const OMTensorList *);
void omTensorSetOwning(OMTensor *, int64_t), omTensorPrint(const char *, const OMTensor *);
OMTensorList *omTensorListCreate(OMTensor **, int64_t);
OMTensor *omTensorListGetOmtByIndex(const OMTensorList *, int64_t);
void omTensorListDestroy(OMTensorList *), omTensorDestroy(OMTensor *), omInstrumentPrint(void);
const char *omCompilationInfo(void);

int main(void) {
    int64_t count;
    const char *const *names = omQueryEntryPoints(&count);
    assert(!strcmp(names[0], "run_main_graph") && !names[count] && !omOutputSignature("other"));
    puts(omInputSignature(names[0]));

    float a[] = {1, 2, 3, 4, 5, 6}, b[] = {10, 20, 30, 40, 50, 60};
    int64_t shape[] = {3, 2};
    OMTensor *addends[] = {omTensorCreate(a, shape, 2, FLOAT), omTensorCreate(b, shape, 2, FLOAT)};
    OMTensorList *inputs = omTensorListCreate(addends, 2), *outputs = run_main_graph(inputs);
    OMTensor *y = omTensorListGetOmtByIndex(outputs, 0);
    assert(omTensorListGetSize(outputs) == 1 && omTensorGetStrides(y)[0] == 2 && omTensorGetBufferSize(y) == 24);
    omTensorPrint("y: %t = %d%e unseen", y);
    float *kept = omTensorGetDataPtr(y);
    omTensorSetOwning(y, 0);
    omTensorListDestroy(outputs);
    assert(kept[5] == 66);
    free(kept);
    assert(!run_main_graph_rows(inputs) && errno == EINVAL);
    omTensorListDestroy(inputs);

    int64_t table_shape[] = {2, 64}, at[] = {1}, one = 1;
    OMTensor *operands[] = {omTensorCreateEmpty(table_shape, 2, FLOAT), omTensorCreate(at, &one, 1, INT64)};
    for (int i = 0; i < 128; i++) ((float *)omTensorGetDataPtr(operands[0]))[i] = (float)i;
    inputs = omTensorListCreate(operands, 2);
    outputs = run_main_graph_rows(inputs);
    assert(((float *)omTensorGetDataPtr(omTensorListGetOmtByIndex(outputs, 0)))[3] == 67);
    omTensorListDestroy(outputs);
    at[0] = 2;
    assert(!run_main_graph_rows(inputs));
    omTensorListDestroy(inputs);

    uint16_t bits[] = {0x3c00, 0xc100, 0x03ff, 0x7c00};
    int64_t square[] = {2, 2};
    OMTensor *halves = omTensorCreate(bits, square, 2, FLOAT16);
    omTensorPrint("halves:", halves);
    omTensorDestroy(halves);
    omInstrumentPrint();
    assert(strstr(omCompilationInfo(), "onnx.Add"));
    return 0;
}
