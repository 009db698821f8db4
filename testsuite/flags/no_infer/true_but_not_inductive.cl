//xfail:NOT_ALL_VERIFIED
//verify --local_size=32 --num_groups=1 --no-infer
//must follow from each other alone

kernel void chase(int n)
{
  __requires(n < 1000);
  for (int i = 0, sum = 0; __invariant(sum >= 0), i < n; i++)
    sum = 3 * i;
}
