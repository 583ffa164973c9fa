/* The file README at the top of the mount. */
#pragma once

extern const char readme_text[];
