
/* The model takes and gives each string as its position in this table of UTF-8. Any later number is a string that it
 * does not know. Where it compares those, or passes them on, give equal strings equal numbers. */
#define $MODEL_STRING_COUNT $count
static const struct { const char *bytes; size_t length; } $model_strings[$MODEL_STRING_COUNT] = {
$entries
};

/* The position of a string in that table, or else $MODEL_STRING_COUNT. */
static inline uint32_t $model_string_number(const char *bytes, size_t length) {
    static const uint32_t slots[] = {
$slots
    };
    uint32_t slot = 2166136261u;
    for (size_t at = 0; at < length; at++) slot = (slot ^ (unsigned char)bytes[at]) * 16777619u;
    for (;; slot++) {
        uint32_t number = slots[slot & $masku];
        if (number == $MODEL_STRING_COUNT) return number;
        if ($model_strings[number].length != length) continue;
        size_t same = 0;
        while (same < length && $model_strings[number].bytes[same] == bytes[same]) same++;
        if (same == length) return number;
    }
}
