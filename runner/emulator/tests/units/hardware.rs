//! What a real gfx1200 returned, as the author of yoshou/amdgpu-sim captured and published it.

use gfxmatrix_testing::sample_rows;

use crate::query::{Query, Unit};

#[test]
#[ignore = "needs GFXMATRIX_SAMPLES"]
fn every_hardware_result_is_reproduced_bit_for_bit() {
    let rows = sample_rows("bvh-gfx1200.jsonl");
    assert!(rows.len() >= 25);
    for mut unit in ["gfx1201", "gfx1201:wave64"].map(Unit::of) {
        for row in &rows {
            let list = |key: &str| row[key].as_array().unwrap().iter();
            let words = |key| {
                Vec::from_iter(list(key).map(|it| u32::from_str_radix(it.as_str().unwrap(), 16).unwrap()))
            };
            let vector = |key: &str| [0, 1, 2].map(|axis| row[key][axis].as_f64().unwrap() as f32);
            let form = match row["instruction"].as_str().unwrap() {
                "image_bvh64_intersect_ray" => "bvh64",
                "image_bvh8_intersect_ray" => "bvh8",
                other => panic!("no kernel for {other}"),
            };
            let query = Query {
                descriptor: words("descriptor").iter().rfold(0, |bits, word| bits << 32 | u128::from(*word)),
                mask: row["instance_mask"].as_u64().unwrap_or(0) as u32,
                extent: row["extent"].as_f64().unwrap() as f32,
                origin: vector("origin"),
                direction: vector("direction"),
                ..Query::new(form, &words("node"), row["node_type"].as_u64().unwrap() as u32)
            };
            let (answer, expected) = (unit.ask(&query), words("result"));
            assert!(answer.starts_with(&expected), "{}: {answer:08x?}, not {expected:08x?}", row["name"]);
        }
    }
}
