// run: check %s
HloModule doubled, entry_computation_layout={(f32[])->f32[]}

ENTRY main {
  x = f32[] parameter(0)
  ROOT sum = f32[] add(x, x)
}
