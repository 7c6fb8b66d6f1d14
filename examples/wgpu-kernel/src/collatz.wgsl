// For each number, how many steps of the Collatz sequence lead to 1.
@group(0) @binding(0) var<storage, read_write> steps: array<u32>;

@compute @workgroup_size(64)
fn main(@builtin(global_invocation_id) id: vec3<u32>) {
    var number = id.x + 1;
    var count = 0u;
    while number != 1 {
        number = select(3 * number + 1, number / 2, number % 2 == 0);
        count++;
    }
    steps[id.x] = count;
}
