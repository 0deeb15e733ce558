//! What must hold for any bytes at all. The fuzz targets share these; each says whether the bytes were accepted.

use gfxmatrix_isa::{Bundle, CodeObject, Isa, decode, functions};

/// Laying out a larger image would only test the allocator.
const LARGEST_LOADED_IMAGE: u64 = 4 << 20;
const LONGEST_INSTRUCTION: usize = 20;

pub fn read_code_object(file: &[u8]) -> bool {
    for function in functions(file).unwrap_or_default().iter().take(4) {
        function.instructions(Isa::ALL[0], 64).take(16).for_each(drop);
    }
    let Ok(object) = CodeObject::parse(file) else { return false };
    if object.image_bytes() <= LARGEST_LOADED_IMAGE {
        object.load_into(&mut vec![0; object.image_bytes() as usize], u64::MAX);
    }
    assert!(object.variable("table").is_none_or(|place| place.end <= object.image_bytes()));
    let sources = object.source_map();
    for kernel in object.kernels().iter().take(4) {
        assert!(
            kernel
                .arguments
                .iter()
                .all(|it| { u64::from(it.offset) + u64::from(it.size) <= u64::from(kernel.argument_bytes) })
        );
        assert!(object.code_from(kernel.entry).is_none_or(|code| code.len() <= file.len()));
        assert!(sources.locate(kernel.entry).is_none_or(|place| place.line > 0));
    }
    true
}

pub fn read_bundle(file: &[u8]) -> bool {
    let target = "gfx90a".parse().unwrap();
    let mut bundles = Bundle::all_in(file).into_iter().flatten().flatten().peekable();
    let is_accepted = bundles.peek().is_some();
    for (count, bundle) in bundles.enumerate() {
        assert!(count < file.len(), "a bundle took no bytes");
        let ids: Vec<_> = bundle.entries().map(|(id, _)| id).collect();
        assert!(bundle.select(&target).is_none_or(|(id, _)| ids.contains(&id)));
    }
    is_accepted
}

/// An instruction depends on its own bytes alone, and needs them all.
pub fn read_instruction(code: &[u8]) -> bool {
    let mut is_accepted = false;
    for (isa, wave_size) in Isa::ALL.into_iter().flat_map(|isa| [(isa, 32), (isa, 64)]) {
        let Ok(instruction) = decode(isa, wave_size, code) else { continue };
        let length = usize::from(instruction.bytes);
        assert!(
            (4..=LONGEST_INSTRUCTION.min(code.len())).contains(&length) && length % 4 == 0,
            "{code:02x?}"
        );
        assert_eq!(decode(isa, wave_size, &code[..length]), Ok(instruction), "{isa:?} {code:02x?}");
        assert!(decode(isa, wave_size, &code[..length - 1]).is_err(), "{isa:?} {code:02x?}");
        is_accepted = true;
    }
    is_accepted
}
