/** The version is pinned: the binary of 1.6 crashes Node 20 as it loads. */
declare module "fs-native-extensions" {
  const locks: {
    /** An exclusive lock that ends when the descriptor is closed or its process dies. False if another has it. */
    tryLock(fd: number): boolean;
  };
  export default locks;
}
