/*
{%- for line in heading %}
 *{% if line %} {{ line }}{% endif %}
{%- endfor %}
 */
#include <math.h>
#include <mpi.h>
#include <stdarg.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
{%- for header in headers %}
#include <{{ header }}>
{%- endfor %}
{%- if special_addresses %}

/* GCC takes MPI's special addresses for arrays of no length. */
#if __GNUC__ >= 11
#pragma GCC diagnostic ignored "-Wstringop-overflow"
#pragma GCC diagnostic ignored "-Wstringop-overread"
#endif
{%- endif %}

{{ support }}

/* ---- The test ---- */

{{ test }}
