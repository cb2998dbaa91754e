/* A model that vitric compiled into C99. The header tells how to call it. Link it with the math library.
 *
 * Each step is a function, named after the model's nodes that it computes. Buffers that are never live together share
 * a union in the workspace. A product takes its weights in panels of 16 columns, and sums a few rows at a time. */
#include "$header"

#include <math.h>
#include <stdbool.h>
#include <string.h>

$structs$tables$helpers$functions$gates
const char $model_signature[] =$json;

const char $model_messages[] =$statuses;
