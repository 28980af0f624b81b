export const logView = () => null;
