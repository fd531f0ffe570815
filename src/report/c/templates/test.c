{% if variables %}{{ variables }}

{% endif -%}
{% for function in functions -%}
{{ function }}
{% endfor -%}
int main(void)
{
    int size, provided;
{%- for variable in env %}
    setenv({{ variable }}, 1);
{%- endfor %}
    MPI_Init_thread(NULL, NULL, MPI_THREAD_SINGLE, &provided);
    MPI_Comm_set_errhandler(MPI_COMM_WORLD, MPI_ERRORS_RETURN);
    MPI_Comm_set_errhandler(MPI_COMM_SELF, MPI_ERRORS_RETURN);
    PMPI_Comm_rank(MPI_COMM_WORLD, &rank);
    PMPI_Comm_size(MPI_COMM_WORLD, &size);
    if (size != {{ size }})
        fail("this program needs a world of {{ size }}, not %d", size);
{%- for skip in skips %}
    if (rank == 0)
        puts({{ skip }});
{%- endfor %}
{%- for case in cases %}
{%- if not loop.first %}
    PMPI_Barrier(MPI_COMM_WORLD);
{%- endif %}
{%- if several %}
    case_name = {{ case.name }};
{%- endif %}
    {{ case.function }}();
{%- endfor %}
{%- if not finalizes %}
    MPI_Finalize();
{%- endif %}
    return 0;
}
