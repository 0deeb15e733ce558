//! Families spell one operation in several ways. These rules give the spelling that defines it.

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

fn rewrite(name: &str, rules: &[(&str, &str)]) -> String {
    SHARED.iter().chain(rules).fold(name.to_owned(), |name, (from, to)| {
        if name.contains(from) { name.replacen(from, to, 1) } else { name }
    })
}

pub fn canonical_scalar(name: &str) -> String {
    rewrite(name, SCALAR)
}

pub fn canonical_vector(name: &str) -> String {
    rewrite(name, VECTOR)
}
