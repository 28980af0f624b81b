export const strategyView = () => null;
