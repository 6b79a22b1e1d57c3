//! Wider vectors than the build may count on.

/// Runs `work`, compiled for AVX2 if the processor has that and `work` is inlined.
#[inline(always)]
pub(crate) fn with_widest(work: impl FnOnce()) {
    #[cfg(target_arch = "x86_64")]
    if is_x86_feature_detected!("avx2") {
        #[target_feature(enable = "avx2")]
        fn run(work: impl FnOnce()) {
            work();
        }
        // SAFETY: the processor has the feature.
        return unsafe { run(work) };
    }
    work();
}
