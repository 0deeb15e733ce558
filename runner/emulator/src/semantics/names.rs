//! Families spell one operation in several ways. These rules give the spelling that defines it.

use std::sync::{Mutex, PoisonError};

use rustc_hash::{FxBuildHasher, FxHashMap};

const SHARED: &[(&str, &str)] =
    &[("_nc_", "_"), ("fmac_", "fma_"), ("fmaak_", "fma_"), ("fmamk_", "fma_"), ("cvt_pkrtz", "cvt_pk_rtz")];

const SCALAR: &[(&str, &str)] = &[
    ("add_co_ci_", "addc_"),
    ("sub_co_ci_", "subb_"),
    ("_co_", "_"),
    ("_not0", "n1"),
    ("_not1", "n2"),
    ("ctz_i32_b", "ff1_i32_b"),
    ("clz_i32_u", "flbit_i32_b"),
    ("cls_", "flbit_"),
    ("movk_i32", "mov_b32"),
    ("addk_", "add_"),
    ("mulk_", "mul_"),
    ("cmpk_", "cmp_"),
];

const VECTOR: &[(&str, &str)] = &[
    ("dual_", ""),
    ("cmpx_", "cmp_"),
    ("add_co_ci_", "addc_co_"),
    ("sub_co_ci_", "subb_co_"),
    ("subrev_co_ci_", "subbrev_co_"),
    ("mad_co_", "mad_"),
    ("mac_", "mad_"),
    ("madak_", "mad_"),
    ("madmk_", "mad_"),
    ("_dx9_zero_", "_legacy_"),
    ("legacy_f16", "f16"),
    ("legacy_i16", "i16"),
    ("legacy_u16", "u16"),
    ("accvgpr_read", "mov"),
    ("accvgpr_write", "mov"),
    ("accvgpr_mov", "mov"),
    ("clz_i32_u32", "ffbh_u32"),
    ("cls_i32", "ffbh_i32"),
    ("ctz_i32_b32", "ffbl_b32"),
    ("2acc_", "2_"),
    ("dot2c_", "dot2_"),
    ("dot4c_", "dot4_"),
    ("dot8c_", "dot8_"),
    ("pknorm", "pk_norm"),
    ("rcp_iflag", "rcp"),
    ("mul_lo_i32", "mul_lo_u32"),
    ("cvt_flr_", "cvt_floor_"),
    ("cvt_rpi_", "cvt_nearest_"),
];

/// Trying every rule costs more than the rest of lowering, and each attempt lowers its code anew.
struct Speller {
    rules: &'static [(&'static str, &'static str)],
    known: Mutex<FxHashMap<String, String>>,
}

impl Speller {
    const fn new(rules: &'static [(&'static str, &'static str)]) -> Self {
        Self { rules, known: Mutex::new(FxHashMap::with_hasher(FxBuildHasher)) }
    }

    fn canonical(&self, name: &str) -> String {
        let mut known = self.known.lock().unwrap_or_else(PoisonError::into_inner);
        known.get(name).cloned().unwrap_or_else(|| {
            let rules = SHARED.iter().chain(self.rules);
            let canonical = rules.fold(name.to_owned(), |name, (from, to)| name.replacen(from, to, 1));
            known.insert(name.to_owned(), canonical.clone());
            canonical
        })
    }
}

pub fn canonical_scalar(name: &str) -> String {
    static SPELLER: Speller = Speller::new(SCALAR);
    SPELLER.canonical(name)
}

pub fn canonical_vector(name: &str) -> String {
    static SPELLER: Speller = Speller::new(VECTOR);
    SPELLER.canonical(name)
}
