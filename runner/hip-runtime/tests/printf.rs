//! Device `printf`. As unit tests, these would have the whole runtime compiled a second time.

#[path = "../src/c"]
mod c {
    pub mod snprintf;
}
#[path = "../src/printf.rs"]
mod printf;

fn string(text: &str) -> Vec<u8> {
    [text.as_bytes(), &vec![0; 8 - text.len() % 8]].concat()
}

fn formatted(pattern: &str, arguments: &[&[u8]]) -> String {
    String::from_utf8(printf::read(&[vec![0; 8], string(pattern), arguments.concat()].concat()).1).unwrap()
}

#[test]
fn conversions_follow_c() {
    let (minus_two, four) = (&0xffff_fffe_u64.to_le_bytes()[..], &4u64.to_le_bytes()[..]);
    assert_eq!(formatted("%d %u %ld %hhx", &[minus_two; 4]), "-2 4294967294 4294967294 fe");
    assert_eq!(formatted("[%0*d|%+.2f]%%", &[four, four, &1.5f64.to_le_bytes()]), "[0004|+1.50]%");
    assert_eq!(formatted("%-5.3s|%3c|%p", &[&string("eight by"), b"x\0\0\0\0\0\0\0", four]), "eig  |  x|0x4");
}

#[test]
fn what_cannot_be_converted_stays() {
    assert_eq!(formatted("%n %s %d %", &[&[1; 8]]), "%n %s %d %");
}
