export const timelineView = () => null;
export const sliceSection = () => null;
