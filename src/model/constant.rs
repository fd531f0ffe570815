//! MPI's named constants. Their values differ between libraries, so only names travel here.

use std::fmt;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Kind {
    /// An `int` with a special meaning.
    Integer,
    ErrorClass,
    Datatype,
    Operation,
    /// Any other handle, and special addresses.
    Handle,
    /// A word of the spec language that MPI does not know.
    Keyword,
}

macro_rules! constants {
    ($($kind:ident: $($name:literal)*;)*) => {
        static TABLE: &[(&str, Kind)] = &[$($(($name, Kind::$kind),)*)*];
    };
}

// Each name but the keywords is also in the runner's `shim.c`; a test compares the two.
constants! {
    Integer: "any_source" "any_tag" "proc_null" "root" "undefined" "bsend_overhead"
        "ident" "congruent" "similar" "unequal" "cart" "graph" "dist_graph" "comm_type_shared"
        "order_c" "order_fortran" "distribute_block" "distribute_cyclic" "distribute_none"
        "distribute_dflt_darg" "typeclass_integer" "typeclass_real" "typeclass_complex"
        "combiner_named" "combiner_dup" "combiner_contiguous" "combiner_vector" "combiner_hvector"
        "combiner_indexed" "combiner_hindexed" "combiner_indexed_block" "combiner_hindexed_block"
        "combiner_struct" "combiner_subarray" "combiner_darray" "combiner_resized"
        "lock_exclusive" "lock_shared" "mode_nocheck" "mode_nostore" "mode_noput" "mode_noprecede"
        "mode_nosucceed" "win_flavor_create" "win_flavor_allocate" "win_flavor_dynamic"
        "win_flavor_shared" "win_separate" "win_unified" "win_base" "win_size" "win_disp_unit"
        "win_create_flavor" "win_model" "keyval_invalid" "tag_ub" "host" "io" "wtime_is_global"
        "lastusedcode" "thread_single" "thread_funneled" "thread_serialized" "thread_multiple"
        "max_info_key" "max_info_val" "max_object_name" "max_error_string" "max_processor_name";
    ErrorClass: "success" "err_buffer" "err_count" "err_type" "err_tag" "err_comm" "err_rank"
        "err_request" "err_root" "err_group" "err_op" "err_topology" "err_dims" "err_arg"
        "err_unknown" "err_truncate" "err_other" "err_intern" "err_in_status" "err_pending"
        "err_keyval" "err_no_mem" "err_base" "err_info_key" "err_info_value" "err_info_nokey"
        "err_info" "err_win" "err_size" "err_disp" "err_locktype" "err_assert" "err_rma_conflict"
        "err_rma_sync" "err_rma_range" "err_rma_attach" "err_rma_shared" "err_rma_flavor"
        "err_unsupported_operation";
    Datatype: "char" "wchar" "signed_char" "unsigned_char" "short" "unsigned_short" "int" "unsigned"
        "long" "unsigned_long" "long_long" "unsigned_long_long" "int8_t" "uint8_t" "int16_t"
        "uint16_t" "int32_t" "uint32_t" "int64_t" "uint64_t" "aint" "offset" "count" "float"
        "double" "long_double" "c_float_complex" "c_double_complex" "c_long_double_complex" "c_bool"
        "byte" "packed" "2int" "short_int" "long_int" "float_int" "double_int" "long_double_int";
    Operation: "max" "min" "sum" "prod" "land" "lor" "lxor" "band" "bor" "bxor" "maxloc" "minloc"
        "replace" "no_op";
    Handle: "comm_world" "comm_self" "comm_null" "datatype_null" "op_null" "group_null"
        "group_empty" "request_null" "message_null" "message_no_proc" "win_null" "info_null"
        "info_env" "errhandler_null" "errors_return" "errors_are_fatal" "in_place" "bottom"
        "status_ignore" "statuses_ignore" "unweighted" "weights_empty";
    Handle: "comm_null_copy_fn" "comm_dup_fn" "comm_null_delete_fn" "type_null_copy_fn"
        "type_dup_fn" "type_null_delete_fn" "win_null_copy_fn" "win_dup_fn" "win_null_delete_fn";
    Integer: "err_lastcode" "version" "subversion" "max_library_version_string" "t_bind_no_object"
        "t_bind_mpi_comm" "t_pvar_class_state" "t_pvar_class_level" "t_pvar_class_size"
        "t_pvar_class_percentage" "t_pvar_class_highwatermark" "t_pvar_class_lowwatermark"
        "t_pvar_class_counter" "t_pvar_class_aggregate" "t_pvar_class_timer" "t_pvar_class_generic";
    ErrorClass: "t_err_invalid_name" "t_err_invalid_handle" "t_err_invalid_index"
        "t_err_cvar_set_not_now" "t_err_cvar_set_never" "t_err_pvar_no_startstop"
        "t_err_pvar_no_write" "t_err_pvar_no_atomic";
    Handle: "t_pvar_session_null" "t_pvar_handle_null" "t_cvar_handle_null";
    Keyword: "null" "blocking" "nonblocking" "persistent" "standard" "synchronous" "buffered"
        "ready";
}

const ALIASES: &[(&str, &str)] = &[
    ("long_long_int", "long_long"),
    ("c_complex", "c_float_complex"),
    ("exclusive", "lock_exclusive"),
    ("shared", "lock_shared"),
    ("truncate", "err_truncate"),
];

#[derive(Clone, Copy, PartialEq, Eq, Hash, serde::Serialize, serde::Deserialize)]
pub struct Constant(u16);

/// The constant of that name, found at compile time.
#[macro_export]
#[doc(hidden)]
macro_rules! constant {
    ($name:literal) => {
        const { $crate::model::Constant::named($name) }
    };
}

impl Constant {
    /// For `constant!` and tables, where a wrong name stops the build.
    pub const fn named(name: &str) -> Self {
        let mut index = 0;
        while !TABLE[index].0.as_bytes().eq_ignore_ascii_case(name.as_bytes()) {
            index += 1;
        }
        Self(index as u16)
    }

    /// By its name in a spec: lower case, without the `MPI_` prefix.
    pub fn find(name: &str) -> Option<Self> {
        let name = ALIASES.iter().find(|alias| alias.0 == name).map_or(name, |alias| alias.1);
        Self::all().find(|constant| constant.name() == name)
    }

    pub fn all() -> impl Iterator<Item = Self> {
        (0..TABLE.len() as u16).map(Self)
    }

    pub fn index(self) -> usize {
        self.0.into()
    }

    pub fn name(self) -> &'static str {
        TABLE[self.index()].0
    }

    pub fn kind(self) -> Kind {
        TABLE[self.index()].1
    }

    pub fn c_name(self) -> String {
        let prefix = if self.kind() == Kind::Keyword { "" } else { "MPI_" };
        format!("{prefix}{}", self.name().to_uppercase())
    }
}

impl fmt::Debug for Constant {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.name())
    }
}

/// `MPI_Bcast` and `MPI_INT` as the spec language spells them.
pub fn spec_spelling(typed: &str) -> String {
    let lower = typed.trim().to_lowercase();
    lower.strip_prefix("mpi_").unwrap_or(&lower).to_owned()
}
