//! Runs a compute kernel a few times, and records when the device ran it, from timestamp queries.
//!
//! ```sh
//! ANNOTATE_TRACE=kernel.pftrace ANNOTATE_SUMMARY=1 cargo run
//! ```

use std::error::Error;
use std::time::Instant;

use annotate::{Domain, RangeId, Track, annotate};
use wgpu::BufferUsages as Usage;

type Result<T> = std::result::Result<T, Box<dyn Error>>;

static GPU: Domain = Domain::new("gpu");
static QUEUE: Track = Track::named("gpu 0");

/// The sequences of numbers up to this stay within the kernel's 32 bits.
const NUMBERS: u32 = 1 << 17;
const WORKGROUP_SIZE: u32 = 64;
const RUNS: usize = 10;
const TIMESTAMP_BYTES: u64 = 2 * 8;

struct Kernel {
    device: wgpu::Device,
    queue: wgpu::Queue,
    pipeline: wgpu::ComputePipeline,
    bindings: wgpu::BindGroup,
    queries: wgpu::QuerySet,
    steps: wgpu::Buffer,
    timestamps: wgpu::Buffer,
    /// What the host reads: the two timestamps, and then the steps.
    results: wgpu::Buffer,
}

fn main() -> Result<()> {
    let kernel = Kernel::new()?;
    for _ in 0..RUNS {
        let (number, steps) = kernel.run()?;
        println!("{number} takes {steps} steps");
    }
    Ok(())
}

#[annotate(domain = "gpu")]
impl Kernel {
    fn new() -> Result<Self> {
        let instance = wgpu::Instance::default();
        let adapter = pollster::block_on(instance.request_adapter(&Default::default()))?;
        let (device, queue) =
            pollster::block_on(adapter.request_device(&wgpu::DeviceDescriptor {
                required_features: wgpu::Features::TIMESTAMP_QUERY,
                required_limits: adapter.limits(),
                ..Default::default()
            }))?;
        let pipeline = device.create_compute_pipeline(&wgpu::ComputePipelineDescriptor {
            label: None,
            layout: None,
            module: &device.create_shader_module(wgpu::include_wgsl!("collatz.wgsl")),
            entry_point: None,
            compilation_options: Default::default(),
            cache: None,
        });
        let buffer = |size, usage| {
            device.create_buffer(&wgpu::BufferDescriptor {
                label: None,
                size,
                usage,
                mapped_at_creation: false,
            })
        };
        let steps = buffer(4 * u64::from(NUMBERS), Usage::STORAGE | Usage::COPY_SRC);
        Ok(Self {
            bindings: device.create_bind_group(&wgpu::BindGroupDescriptor {
                label: None,
                layout: &pipeline.get_bind_group_layout(0),
                entries: &[wgpu::BindGroupEntry {
                    binding: 0,
                    resource: steps.as_entire_binding(),
                }],
            }),
            queries: device.create_query_set(&wgpu::QuerySetDescriptor {
                label: None,
                ty: wgpu::QueryType::Timestamp,
                count: 2,
            }),
            timestamps: buffer(TIMESTAMP_BYTES, Usage::QUERY_RESOLVE | Usage::COPY_SRC),
            results: buffer(
                TIMESTAMP_BYTES + steps.size(),
                Usage::MAP_READ | Usage::COPY_DST,
            ),
            steps,
            pipeline,
            device,
            queue,
        })
    }

    /// Returns the number with the longest sequence, and its steps.
    fn run(&self) -> Result<(usize, u32)> {
        let (launch, submitted) = self.launch();
        let results = self.wait()?;
        let (timestamps, steps) = results.split_at(TIMESTAMP_BYTES as usize);

        let nanos_per_tick = f64::from(self.queue.get_timestamp_period());
        let nanos = |ticks| (u64::from_ne_bytes(ticks) as f64 * nanos_per_tick) as u64;
        let (ticks, _) = timestamps.as_chunks();
        let ran = nanos(ticks[0])..nanos(ticks[1]);
        QUEUE.parent(launch).record(&GPU, "collatz", submitted, ran);

        let steps = steps.as_chunks().0.iter().map(|&it| u32::from_ne_bytes(it));
        let longest = (1..).zip(steps).max_by_key(|&(_, steps)| steps);
        Ok(longest.unwrap_or_default())
    }

    /// Returns its own range, and the moment before the work went to the device.
    fn launch(&self) -> (RangeId, Instant) {
        let mut encoder = self.device.create_command_encoder(&Default::default());
        let mut pass = encoder.begin_compute_pass(&wgpu::ComputePassDescriptor {
            label: None,
            timestamp_writes: Some(wgpu::ComputePassTimestampWrites {
                query_set: &self.queries,
                beginning_of_pass_write_index: Some(0),
                end_of_pass_write_index: Some(1),
            }),
        });
        pass.set_pipeline(&self.pipeline);
        pass.set_bind_group(0, &self.bindings, &[]);
        pass.dispatch_workgroups(NUMBERS / WORKGROUP_SIZE, 1, 1);
        drop(pass);
        encoder.resolve_query_set(&self.queries, 0..2, &self.timestamps, 0);
        encoder.copy_buffer_to_buffer(&self.timestamps, 0, &self.results, 0, None);
        encoder.copy_buffer_to_buffer(&self.steps, 0, &self.results, TIMESTAMP_BYTES, None);
        let commands = encoder.finish();

        let submitted = Instant::now();
        self.queue.submit([commands]);
        (annotate::current(), submitted)
    }

    fn wait(&self) -> Result<Vec<u8>> {
        // A mapping that has failed is an error of `get_mapped_range` too.
        self.results.map_async(wgpu::MapMode::Read, .., drop);
        self.device.poll(wgpu::PollType::wait_indefinitely())?;
        let bytes = self.results.get_mapped_range(..)?.to_vec();
        self.results.unmap();
        Ok(bytes)
    }
}
