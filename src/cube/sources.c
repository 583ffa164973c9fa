#include "cube/sources.h"

static const RecordType flat_record = RECORD_TYPE(FlatState, RECORD_FILES(FlatState, files));

const RecordType sources_record = RECORD_TYPE(SourcesState, RECORD_LIST(SourcesState, flats, flat_count, flat_record));
